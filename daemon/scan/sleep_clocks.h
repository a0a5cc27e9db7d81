/* How long a task has slept, by the scheduler's clocks. The BPF programs and their readers share this. */
#pragma once

#include "host/arch.h"

/* The CPUs' clocks may differ by a tick. */
#define CLOCK_SLACK_NS 10000000
#define WAKE_MOST_STRETCH 10

/* All are 0 where the kernel keeps none. */
struct sleep_clocks {
    __u64 since_left_ns;    /* on the task clock, which stands still during interrupts and stolen time */
    __u64 since_arrived_ns; /* since it last got a CPU, on the real clock */
    __u64 last_run_ns;      /* how long it then ran, if it is in the fair class */
    __u64 lost_ns;          /* all that its CPU's task clock has lost */
};

/* This includes what the task clock lost during the last run. */
static inline __attribute__((always_inline)) __s64 sleep_on_real_clock_ns(const struct sleep_clocks *clocks) {
    return (__s64)(clocks->since_arrived_ns - clocks->last_run_ns);
}

/* `left_ns` is se.exec_start, which a move to another CPU clears. From Linux 6.12 that can happen to a sleeper, as it
 * may stay queued for a while. Then only the real clock tells. */
static inline __attribute__((always_inline)) void sleep_clocks_set_left(struct sleep_clocks *clocks, __u64 now_ns,
                                                                        __u64 left_ns) {
    clocks->since_left_ns = left_ns ? now_ns - clocks->lost_ns - left_ns : (__u64)sleep_on_real_clock_ns(clocks);
}

/* For a sleep that goes on, or 0 if the clocks contradict each other. The truth lies between the time on the task
 * clock, and that plus all that the task clock has lost. The real clock says where. */
static inline __attribute__((always_inline)) __u64 sleep_so_far_ns(const struct sleep_clocks *clocks) {
    __s64 least = (__s64)clocks->since_left_ns, since_arrived = (__s64)clocks->since_arrived_ns;
    if (least <= 0 || since_arrived <= 0 || least - CLOCK_SLACK_NS > since_arrived)
        return 0;
    __s64 real = sleep_on_real_clock_ns(clocks), most = least + (__s64)clocks->lost_ns;
    return real < least ? least : real < most ? real : most;
}

/* For a sleep that has just ended. It may be far shorter than the run before it, so the task clock's loss is shared out
 * by their lengths. A change of priority or cgroup restarts the count of that run, and its first part then looks like a
 * loss too. So a sleep is stretched only so far. */
static inline __attribute__((always_inline)) __u64 wake_length_ns(const struct sleep_clocks *clocks) {
    __s64 least = (__s64)clocks->since_left_ns, lost = sleep_on_real_clock_ns(clocks) - least;
    if (least <= 0 || lost <= 0)
        return least > 0 ? least : 0;
    __u64 believed = (__u64)lost < clocks->lost_ns ? (__u64)lost : clocks->lost_ns;
    __u64 per_mille = (__u64)least / ((least + clocks->last_run_ns) / 1000 + 1);
    __u64 length = least + believed * per_mille / 1000, most = (__u64)least * WAKE_MOST_STRETCH;
    return length < most ? length : most;
}
