#include "track/lapse.h"

/* The clocks are read one after the other, and the reader can be preempted in between. */
#define CLOCK_SLACK_US SEC

Lapse lapse_between(const Moment *before, const Moment *now, usec_t period_us) {
    usec_t awake_us = now->mono - before->mono, passed_us = now->boot - before->boot;
    Lapse lapse = {.step_us = (int64_t)(now->wall - before->wall - passed_us)};
    if ((usec_t)llabs(lapse.step_us) < CLOCK_SLACK_US)
        lapse.step_us = 0;
    if (awake_us >= 2 * period_us)
        lapse.missed_samples = awake_us / period_us - 1;

    if (passed_us > 3 * period_us) {
        lapse.gap_reason = passed_us > awake_us + CLOCK_SLACK_US ? "the machine was suspended"
                                                                 : "samples were late: the recorder did not get to run";
        lapse.gap_start = usec_between(passed_us - period_us, now->wall);
        lapse.gap_end = now->wall;
    }
    return lapse;
}

usec_t next_tick(usec_t due_mono, usec_t now_mono, usec_t period_us) {
    return due_mono + (usec_between(due_mono, now_mono) / period_us + 1) * period_us;
}
