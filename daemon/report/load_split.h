/* One host's load by program: the time that each ran, waited for a CPU and was blocked. In bounded memory. Pure. */
#pragma once

#include "model/activity.h"

typedef struct LoadTimes {
    usec_t running_us, queued_us;
    usec_t runnable_us; /* either of the two: the recording does not say which */
    usec_t blocked_us[CAUSE_COUNT];
} LoadTimes;

typedef struct LoadShare {
    Task *program; /* as task_as_program() gives it; NULL for what has no name */
    LoadTimes times;
} LoadShare;

typedef struct LoadShares {
    LoadShare *items;
    size_t count;
} LoadShares;

typedef struct LoadSplit LoadSplit;

/* Past the bound, the lightest programs join those with no name. */
NEVER_NULL LoadSplit *load_split_new(size_t max_programs);
/* `task` may be NULL. The times last until the next call. */
NEVER_NULL LoadTimes *load_split_times(LoadSplit *split, const Task *task);
/* Frees the split. `runnable_us` is all the time in R; what no program accounts for has no name. The heaviest share
 * comes first, and the one with no name last. */
LoadShares load_split_finish(LoadSplit *split, usec_t runnable_us);
void load_shares_done(LoadShares *shares);
#define load_shares_done_cleanup load_shares_done

/* One share for each unit or pod, the heaviest first. A program that has neither stays by itself. */
LoadShares load_shares_by_owner(const LoadShares *shares);

void load_times_add(LoadTimes *times, const LoadTimes *more);
usec_t load_times_in_r(const LoadTimes *times);
usec_t load_times_blocked(const LoadTimes *times);
static inline usec_t load_times_total(const LoadTimes *times) {
    return load_times_in_r(times) + load_times_blocked(times);
}
