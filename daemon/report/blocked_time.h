/* Sums the time that tasks were blocked, by program and stack, in bounded memory. Pure. */
#pragma once

#include "report/selection.h"

typedef struct WaitSum {
    Task *task; /* stands for the others, and has no command line; NULL for the rest of a cause, past the bound */
    const char *host;
    Cause cause;
    uint64_t waits;
    usec_t total_us;   /* an estimate: a wait that has ended counts one period for each sample that saw it */
    usec_t longest_us; /* a lower bound, and 0 if none is known to have lasted a period */
} WaitSum;

typedef struct WaitSums {
    WaitSum *items; /* the largest total first */
    size_t count;
} WaitSums;

typedef struct BlockedTime BlockedTime;

/* Where a record comes from. */
typedef struct BlockedTimeRun {
    const char *host; /* must outlive the sums */
    usec_t period_us;
    usec_t counted_until; /* an earlier run has accounted for the time up to here */
} BlockedTimeRun;

/* The selection must outlive it. */
NEVER_NULL BlockedTime *blocked_time_new(const Selection *selection);
void blocked_time_free(BlockedTime *blocked_time);

/* A whole task at `time`: its wait begins, or goes on with this stack. */
void blocked_time_open(BlockedTime *blocked_time, const BlockedTimeRun *run, const Task *task, usec_t time);
/* A task with only wait_id and waited_us. */
void blocked_time_update(BlockedTime *blocked_time, const BlockedTimeRun *run, const Task *task, usec_t time,
                         bool ended);
/* Records were lost, so an open wait may have ended. */
void blocked_time_lose_track(BlockedTime *blocked_time);
/* Ends all open waits. Those that are known to have lasted until the run's last sample count up to that, and are passed
 * to `on_wait` with their wait_id, tid and waited_us. */
void blocked_time_end_run(BlockedTime *blocked_time, const BlockedTimeRun *run, usec_t last_sample,
                          void (*on_wait)(const Task *, void *), void *userdata);

/* The caller frees the items; the tasks are only lent. */
WaitSums blocked_time_by_stack(const BlockedTime *blocked_time);
/* Merges the sums that differ only in the stack's outer frames. */
WaitSums wait_sums_by_kind(const WaitSums *by_stack);
