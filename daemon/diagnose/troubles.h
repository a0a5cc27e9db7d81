/* The tasks that are held up by something of their own, so that a sleep which leads to one is a wait. Pure. */
#pragma once

#include "diagnose/waits.h"

typedef struct Trouble {
    ThreadId thread; /* first, for compare_pids() */
    usec_t age_us;
    bool is_slow; /* so it gets on, and need not be blocked in this sample */
} Trouble;

/* Sorted. */
typedef struct Troubles {
    Trouble *items;
    size_t count;
} Troubles;

/* Those of user space in a sample that `waits`, which may be NULL, has not had yet. Where nothing dates a wait, it is
 * taken to be `undated_us` old. Leaves out those younger than `least_us`. */
Troubles troubles_find(const Sample *sample, const Waits *waits, usec_t undated_us, usec_t least_us);
const Trouble *troubles_get(const Troubles *troubles, pid_t tid);
ThreadSet troubles_threads(const Troubles *troubles);
void troubles_done(Troubles *troubles);
#define troubles_done_cleanup troubles_done
