/* Who did most of a disk's I/O between two readings. Pure. */
#pragma once

#include "model/reading.h"
#include "model/trace_news.h"

typedef struct IoShare {
    const Dependency *user; /* the busiest process of that job; NULL if none did most, or the disk was not busy */
    double bytes, total_bytes;
    usec_t span_us;
} IoShare;

/* Each has a READING_DEVICE and then its READING_IO_USERS, with their totals. `waiters` are the programs that have had
 * long waits on the disk. It notes its sums in `after`. */
IoShare io_share_between(const Readings *before, Readings *after, const WaitGroups *waiters);

/* Whether the disk had so little to do that any long wait was its own fault. */
bool io_share_is_calm(const IoShare *share);

/* Whether a task works for the same job as that process: the same program, or the same unit unless that is one where
 * any commands meet. */
bool io_user_is_job_of(const Dependency *user, const Task *task);
