#include "report/activity_series.h"

static void merge_step(ActivityStep *kept, const ActivityStep *more) {
    kept->start = kept->end ? MIN(kept->start, more->start) : more->start;
    kept->end = MAX(kept->end, more->end);
    for (Gauge gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        GaugeSum *sum = &kept->gauges[gauge];
        const GaugeSum *added = &more->gauges[gauge];
        if (added->span_us > 0 && (sum->span_us == 0 || added->peak > sum->peak)) {
            sum->peak = added->peak;
            sum->peak_time = added->peak_time;
        }
        sum->sum += added->sum;
        sum->span_us += added->span_us;
    }
}

static size_t position_of(const ActivitySeries *series, usec_t time) {
    return (time - series->origin) / series->step_us;
}

/* Moves and widens the steps until they cover the whole. */
static void refit(ActivitySeries *series) {
    AUTO(free) ActivityStep *old = TAKE_VALUE(series->steps, xcalloc(series->count, sizeof(ActivityStep)));
    for (;; series->step_us *= 2) {
        series->origin = series->whole.start - series->whole.start % series->step_us;
        if (position_of(series, series->whole.end) < series->count)
            break;
    }
    FOREACH(step, old, old ? series->count : 0)
        if (step->end)
            merge_step(&series->steps[position_of(series, step->start)], step);
}

static void set_gauge(ActivityStep *step, Gauge gauge, double value) {
    usec_t span_us = step->end - step->start;
    step->gauges[gauge] = (GaugeSum){value * (double)span_us, value, span_us, step->start};
}

void activity_series_add(ActivitySeries *series, usec_t time, usec_t period_us, const SampleCounts *counts) {
    ActivityStep step = {.start = time, .end = time + period_us};
    set_gauge(&step, GAUGE_RUNNING, counts->running);
    set_gauge(&step, GAUGE_BLOCKED, counts->blocked);
    if (counts->host.has_load)
        set_gauge(&step, GAUGE_LOAD, counts->host.load);
    for (Pressure pressure = 0; counts->host.has_pressure && pressure < PRESSURE_COUNT; pressure++)
        set_gauge(&step, GAUGE_PRESSURE + pressure, counts->host.pressure[pressure]);

    merge_step(&series->whole, &step);
    series->step_us = series->step_us ?: MAX(period_us / 2, 1);
    if (!series->steps || time < series->origin || position_of(series, time) >= series->count)
        refit(series);
    merge_step(&series->steps[position_of(series, time)], &step);
}

ActivityStep activity_series_between(const ActivitySeries *series, usec_t start, usec_t end) {
    ActivityStep sum = {0};
    FOREACH(step, series->steps, series->steps ? series->count : 0)
        if (step->end > start && step->start < end)
            merge_step(&sum, step);
    return sum;
}

void activity_series_done(ActivitySeries *series) {
    free(TAKE_PTR(series->steps));
}
