/* Notices what happened to time between two samples: lateness, suspend, a step of the wall clock. Pure. */
#pragma once

#include "base/clock.h"

typedef struct Moment {
    usec_t wall, mono, boot; /* CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_BOOTTIME */
} Moment;

typedef struct Lapse {
    int64_t step_us;        /* by how much the wall clock was set, or 0 */
    const char *gap_reason; /* NULL if nothing was missed */
    usec_t gap_start, gap_end;
    uint64_t missed_samples;
} Lapse;

Lapse lapse_between(const Moment *before, const Moment *now, usec_t period_us);
/* The first tick after `now_mono` on the grid that `due_mono` lies on, so that lateness never adds up. */
usec_t next_tick(usec_t due_mono, usec_t now_mono, usec_t period_us);
