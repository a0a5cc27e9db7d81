#include "diagnose/series.h"

#define ALWAYS MEASURE_COUNT
#define RECENT_US MINUTE
#define MAX_CARRIED 64
/* More than a client's small resends to a silent server add up to. */
#define TRICKLE_BYTES 8192

static const struct Watch {
    ReadingKind kind;
    Measure counter, stillness;
    Measure pending; /* the counter stands still only while this is not 0 */
    double step;     /* the least gain that is a move */
} watches[SERIES_WATCHES] = {
    {READING_DEVICE, MEASURE_COMPLETED, MEASURE_STILL_US, ALWAYS, 1},
    {READING_DEVICE, MEASURE_READS, MEASURE_READS_STILL_US, MEASURE_READS_IN_FLIGHT, 1},
    {READING_DEVICE, MEASURE_WRITES, MEASURE_WRITES_STILL_US, MEASURE_WRITES_IN_FLIGHT, 1},
    {READING_NFS, MEASURE_REPLIES, MEASURE_STILL_US, ALWAYS, 1},
    {READING_CONNECTION, MEASURE_TRANSFERRED_BYTES, MEASURE_STILL_US, ALWAYS, TRICKLE_BYTES},
    {READING_PROCESS, MEASURE_TRANSFERRED_BYTES, MEASURE_STILL_US, ALWAYS, 1},
};

static void watch_counter(const Series *series, const struct Watch *watch, struct SeriesMark *mark, Reading *reading) {
    double value = reading_value(reading, watch->counter);
    if (watch->pending != ALWAYS && reading_value(reading, watch->pending) == 0)
        mark->time_mono = 0;
    else if (!mark->time_mono || value >= mark->value + watch->step)
        *mark = (struct SeriesMark){reading->time_mono, value};
    /* A new connection counts from 0 again. */
    mark->value = MIN(mark->value, value);
    reading_set(reading, watch->stillness, mark->time_mono ? (double)(reading->time_mono - mark->time_mono) : 0);
    reading_set(reading, MEASURE_WATCHED_US, (double)(reading->time_mono - series->first_mono));
}

static void drop_oldest_point(Series *series) {
    measurements_done(&series->points[0].totals);
    memmove(series->points, series->points + 1, --series->point_count * sizeof(series->points[0]));
}

static void turn_totals_into_gains(Series *series, Reading *reading, usec_t span_us) {
    usec_t now_mono = reading->time_mono;
    while (series->point_count == SERIES_POINTS ||
           (series->point_count > 1 && series->points[1].time_mono + span_us <= now_mono))
        drop_oldest_point(series);
    size_t earlier = series->point_count;
    if (earlier == 0 || now_mono >= series->points[earlier - 1].time_mono + span_us / (SERIES_POINTS - 2))
        series->points[series->point_count++] = (struct SeriesPoint){now_mono, measurements_copy(&reading->values)};
    if (earlier == 0)
        return;

    measurements_subtract(&reading->values, &series->points[0].totals, now_mono - series->points[0].time_mono);
    double completed = reading_value(reading, MEASURE_COMPLETED);
    if (completed > 0 && reading_has(reading, MEASURE_BUSY_US))
        reading_set(reading, MEASURE_LATENCY_US, (double)(usec_t)(reading_value(reading, MEASURE_BUSY_US) / completed));
}

static const Dependency *find_same(const Reading *reading, const Dependency *wanted) {
    FOREACH(other, reading->dependencies, reading->dependency_count)
        if (other->pid == wanted->pid && streq(other->name, wanted->name) &&
            streq(other->resource.source, wanted->resource.source))
            return other;
    return NULL;
}

/* A device that was idle at this moment comes with its count of completions. It is a suspect if that has grown of late.
 */
static void mark_suspects(const Reading *earlier, Reading *reading) {
    FOREACH(suspect, reading->dependencies, reading->dependency_count) {
        const Dependency *before = earlier ? find_same(earlier, suspect) : NULL;
        const Measurements *values = &suspect->values;
        if (!measurements_have(values, MEASURE_COMPLETED) ||
            (before &&
             measurements_get(&before->values, MEASURE_COMPLETED) != measurements_get(values, MEASURE_COMPLETED)))
            suspect->seen_mono = reading->time_mono;
        else if (before && reading->time_mono < before->seen_mono + RECENT_US)
            suspect->seen_mono = before->seen_mono;
    }
    if (earlier)
        reading_set(reading, MEASURE_SPAN_US, (double)(reading->time_mono - earlier->time_mono));
}

/* A process does not always have a file open. */
static void carry_over(const Reading *earlier, Reading *reading) {
    FOREACH(dependency, reading->dependencies, reading->dependency_count)
        dependency->seen_mono = reading->time_mono;
    for (size_t i = 0; earlier && i < earlier->dependency_count && reading->dependency_count < MAX_CARRIED; i++) {
        const Dependency *old = &earlier->dependencies[i];
        if (reading->time_mono < old->seen_mono + RECENT_US && !find_same(reading, old))
            reading_add_dependency(reading, old);
    }
}

/* The I/O of about the last minute. Of a process that is seen for the first time, only the mean is known. */
static void estimate_recent_io(const Reading *earlier, Reading *reading) {
    FOREACH(user, reading->dependencies, reading->dependency_count) {
        const Dependency *before = earlier ? find_same(earlier, user) : NULL;
        double total = measurements_get(&user->values, MEASURE_TRANSFERRED_BYTES);
        double recent = total * RECENT_US / MAX(measurements_get(&user->values, MEASURE_AGE_US), (double)RECENT_US);
        if (before) {
            double kept = (double)RECENT_US / (double)(RECENT_US + reading->time_mono - earlier->time_mono);
            recent = measurements_get(&before->values, MEASURE_RECENT_BYTES) * kept +
                     MAX(total - measurements_get(&before->values, MEASURE_TRANSFERRED_BYTES), 0);
        }
        measurements_set(&user->values, MEASURE_RECENT_BYTES, recent);
    }
}

void series_add(Series *series, const Reading *taken, usec_t span_us) {
    AUTO(readings_done) Readings earlier = TAKE_VALUE(series->latest, (Readings){0});
    Reading *reading = readings_add_copy(&series->latest, taken);
    if (is_missing(reading->missing))
        return;
    if (!series->first_mono)
        series->first_mono = reading->time_mono;

    for (size_t i = 0; i < SERIES_WATCHES; i++)
        if (watches[i].kind == reading->kind && reading_has(reading, watches[i].counter))
            watch_counter(series, &watches[i], &series->marks[i], reading);
    turn_totals_into_gains(series, reading, span_us);
    if (reading->kind == READING_SUSPECTS)
        mark_suspects(earlier.items, reading);
    if (reading->kind == READING_IO_USERS) {
        carry_over(earlier.items, reading);
        estimate_recent_io(earlier.items, reading);
    }
}

const Reading *series_latest(const Series *series) {
    return series->latest.items;
}

void series_done(Series *series) {
    readings_done(&series->latest);
    while (series->point_count > 0)
        drop_oldest_point(series);
}
