/* How long a task has slept, by the scheduler's clocks. The BPF programs and their readers share this. */
#pragma once

#include "host/arch.h"

/* The CPUs' clocks may differ by a tick. */
#define CLOCK_SLACK_NS 10000000
/* A hypervisor may keep a CPU for this long, and so take up to nine tenths of a short sleep. */
#define STEAL_BURST_NS 40000000
#define BURST_MOST_ADDED 9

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

/* Or 0 if the clocks contradict each other. What the task clock lost is shared out between the sleep and the run before
 * it, by their lengths. A change of priority, affinity or cgroup restarts the count of that run, and its first part
 * then looks like a loss too. So a loss is believed only up to the sleep's own length, or one burst of steal. */
static inline __attribute__((always_inline)) __u64 sleep_length_ns(const struct sleep_clocks *clocks) {
    __s64 least = (__s64)clocks->since_left_ns, since_arrived = (__s64)clocks->since_arrived_ns;
    if (least <= 0 || since_arrived <= 0 || least - CLOCK_SLACK_NS > since_arrived)
        return 0;
    __s64 lost = sleep_on_real_clock_ns(clocks) - least;
    if (lost <= 0)
        return least;
    __u64 possible = (__u64)lost < clocks->lost_ns ? (__u64)lost : clocks->lost_ns;
    __u64 per_mille = (__u64)least / ((least + clocks->last_run_ns) / 1000 + 1);
    __s64 added = (__s64)(possible * per_mille / 1000);
    int is_burst = added <= STEAL_BURST_NS && added <= least * BURST_MOST_ADDED;
    return added <= least || is_burst ? least + added : least;
}
