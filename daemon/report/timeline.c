#include "report/timeline.h"

void timeline_done(Timeline *timeline) {
    free(timeline->steps);
    *timeline = (Timeline){0};
}

static bool same_slot(const Timeline *timeline, const TimelineStep *a, const TimelineStep *b) {
    return timeline->resolution_us > 0 && a->start / timeline->resolution_us == b->start / timeline->resolution_us;
}

static void merge(TimelineStep *kept, const TimelineStep *other) {
    usec_t start = MIN(kept->start, other->start), end = MAX(kept->end, other->end);
    if (other->total > kept->total)
        *kept = *other;
    kept->start = start;
    kept->end = end;
}

static int by_start(const void *a, const void *b) {
    const TimelineStep *x = a, *y = b;
    return (x->start > y->start) - (x->start < y->start);
}

static void coarsen(Timeline *timeline) {
    qsort(timeline->steps, timeline->count, sizeof(TimelineStep), by_start);
    while (timeline->count > timeline->max_steps / 4 * 3 && timeline->count > 1) {
        timeline->resolution_us = MAX(timeline->resolution_us * 2, 10 * MSEC);
        TimelineStep *kept = timeline->steps;
        FOREACH(step, timeline->steps + 1, timeline->count - 1)
            if (same_slot(timeline, kept, step))
                merge(kept, step);
            else
                *++kept = *step;
        timeline->count = kept + 1 - timeline->steps;
    }
}

void timeline_add(Timeline *timeline, usec_t time, usec_t period_us, const SampleCounts *counts, CauseSet causes) {
    TimelineStep step = {.start = time, .end = time + period_us};
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (causes == 0 || cause_in(cause, causes))
            step.total += step.by_cause[cause] = counts->by_cause[cause];
    if (step.total == 0)
        return;

    TimelineStep *last = timeline->count > 0 ? &timeline->steps[timeline->count - 1] : NULL;
    bool follows = last && time >= last->start && time <= last->end + period_us / 2;
    if (last && (same_slot(timeline, last, &step) ||
                 (follows && memcmp(last->by_cause, step.by_cause, sizeof(step.by_cause)) == 0))) {
        merge(last, &step);
        return;
    }
    if (follows)
        last->end = time;
    *ARRAY_PUSH(timeline->steps, timeline->count) = step;
    if (timeline->count >= timeline->max_steps)
        coarsen(timeline);
}
