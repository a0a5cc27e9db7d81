/* How many tasks were blocked when, by cause, in a bounded number of steps. Pure. */
#pragma once

#include "store/format/record.h"

typedef struct TimelineStep {
    usec_t start, end;
    unsigned total, by_cause[CAUSE_COUNT];
} TimelineStep;

/* Times with no blocked task have no step. Past `max_steps` neighbours merge, and the one with more tasks stands for
 * both. */
typedef struct Timeline {
    TimelineStep *steps;
    size_t count, max_steps;
    usec_t resolution_us; /* steps that start within one such slot are merged */
} Timeline;

/* `causes` are those to count, or 0 for all. */
void timeline_add(Timeline *timeline, usec_t time, usec_t period_us, const SampleCounts *counts, CauseSet causes);
void timeline_done(Timeline *timeline);
