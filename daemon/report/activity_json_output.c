#include "report/activity_output.h"
#include "store/format/activity_json.h"

#define PROGRAMS 100

static json_t *add_point(json_t *points, const Recording *recording, const ActivityStep *step) {
    json_t *point = json_object();
    json_put(point, "host", json_text(recording->info.host));
    json_put(point, "time", json_time(step->start));
    json_put(point, "end", json_time(step->end));
    json_array_append_new(points, point);
    return point;
}

static void add_gauge(json_t *points, const Recording *recording, const ActivityStep *step, Gauge gauge) {
    const GaugeSum *sum = &step->gauges[gauge];
    if (sum->span_us == 0)
        return;
    json_t *point = add_point(points, recording, step);
    if (gauge == GAUGE_PRESSURE) {
        for (Pressure pressure = 0; pressure < PRESSURE_COUNT; pressure++)
            json_put(point, pressure_name(pressure), json_hundredths(gauge_mean(sum + pressure)));
    } else {
        json_put(point, "mean", json_hundredths(gauge_mean(sum)));
        json_put(point, "peak", json_hundredths(sum->peak));
    }
}

static json_t *encode_series(const Report *report, Gauge gauge) {
    json_t *points = json_array();
    FOREACH(recording, report->recordings, report->recording_count) {
        const ActivitySeries *series = &recording->history.series;
        FOREACH(step, series->steps, series->steps ? series->count : 0)
            add_gauge(points, recording, step, gauge);
    }
    return points;
}

typedef struct RankedShare {
    const Recording *recording;
    const LoadShare *share;
    usec_t weight_us;
} RankedShare;

static int weightiest_first(const void *a, const void *b) {
    const RankedShare *x = a, *y = b;
    if (x->weight_us != y->weight_us)
        return x->weight_us > y->weight_us ? -1 : 1;
    return x->recording != y->recording ? (x->recording > y->recording) - (x->recording < y->recording)
                                        : (x->share > y->share) - (x->share < y->share);
}

static json_t *encode_share(const RankedShare *ranked) {
    const LoadTimes *times = &ranked->share->times;
    json_t *object = encode_program(ranked->share->program), *causes = json_object();
    json_put(object, "host", json_text(ranked->recording->info.host));
    json_put(object, "runnable_us", json_count(load_times_in_r(times)));
    json_put(object, "running_us", json_count(times->running_us));
    json_put(object, "cpu_wait_us", json_count(times->queued_us));
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++)
        json_put(causes, cause_name(cause), json_count(times->blocked_us[cause]));
    json_put(object, "blocked_us", causes);
    return object;
}

static json_t *encode_programs(const Report *report, usec_t (*weigh)(const LoadTimes *times)) {
    AUTO(free) RankedShare *ranked = NULL;
    size_t count = 0;
    FOREACH(recording, report->recordings, report->recording_count)
        FOREACH(share, recording->history.shares.items, recording->history.shares.count)
            if (share->program && weigh(&share->times) > 0)
                *ARRAY_PUSH(ranked, count) = (RankedShare){recording, share, weigh(&share->times)};
    if (count > 0)
        qsort(ranked, count, sizeof(RankedShare), weightiest_first);
    json_t *array = json_array();
    FOREACH(item, ranked, MIN(count, PROGRAMS))
        json_array_append_new(array, encode_share(item));
    return array;
}

static json_t *encode_course(const Report *report) {
    json_t *array = json_array();
    FOREACH(recording, report->recordings, report->recording_count)
        FOREACH(wait, recording->history.course.items, recording->history.course.count) {
            json_t *task = encode_task(wait->task, NULL);
            json_put(task, "host", json_text(recording->info.host));
            json_array_append_new(array, task);
        }
    return array;
}

void activity_put_json(const Report *report, json_t *object) {
    json_t *activity = json_object();
    json_put(activity, "load", encode_series(report, GAUGE_LOAD));
    json_put(activity, "pressure", encode_series(report, GAUGE_PRESSURE));
    json_put(activity, "running", encode_series(report, GAUGE_RUNNING));
    json_put(activity, "blocked", encode_series(report, GAUGE_BLOCKED));
    json_put(activity, "top_running", encode_programs(report, load_times_in_r));
    json_put(activity, "programs", encode_programs(report, load_times_total));
    json_put(object, "activity", activity);
    if (report->selection->pid_count > 0)
        json_put(object, "timeline", encode_course(report));
}
