/* What the cgroups of a thread that waits for a CPU say about that. It holds no pointer, and comes from a helper as
 * bytes. */
#pragma once

#include "model/thread_set.h"

typedef struct StarvationClue {
    pid_t tid;
    uint64_t owner;      /* a hash of its unit, or else of its cgroup */
    usec_t time_mono;    /* of the reading */
    usec_t throttled_us; /* of all its cgroups that have a quota */
    char limit[256];     /* the one of those that has been throttled longest, or empty */
} StarvationClue;
