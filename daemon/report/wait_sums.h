/* Sums of blocked time by program and stack, in bounded memory. Measured waits and estimates are never mixed. Pure. */
#pragma once

#include "model/lengths.h"
#include "model/task.h"

typedef struct WaitSum {
    Task *task; /* stands for the others, and has no command line; NULL for the rest of a cause, past the bound */
    const char *host;
    Cause cause;
    bool traced; /* otherwise it is an estimate: a wait that has ended counts one period for each sample that saw it */
    uint64_t waits;
    usec_t total_us;
    usec_t longest_us; /* of an estimate a lower bound, and 0 if none is known to have lasted a period */
    usec_t p99_us;     /* only if it is traced, and from wait_sums_by_kind() */
    const Lengths *lengths;
} WaitSum;

typedef struct WaitSums {
    WaitSum *items; /* the largest total first */
    size_t count;
} WaitSums;

typedef struct SumTable SumTable;
typedef struct SumBucket SumBucket;

NEVER_NULL SumTable *sum_table_new(void);
void sum_table_free(SumTable *table);

/* The bucket of estimates for such a task, which stays until it is released. The host must outlive the sums. */
NEVER_NULL SumBucket *sum_table_hold(SumTable *table, const char *host, const Task *task);
/* Takes NULL. */
void sum_bucket_release(SumBucket *bucket);
const WaitSum *sum_bucket_sum(const SumBucket *bucket);
void sum_bucket_add_estimate(SumBucket *bucket, uint64_t waits, usec_t total_us, usec_t longest_us);
/* Of these waits, `selected_us` counts for the total. */
void sum_table_add_traced(SumTable *table, const char *host, const Task *task, const Lengths *lengths,
                          usec_t selected_us);

/* The caller frees the items; the tasks and the lengths are only lent. */
WaitSums sum_table_by_stack(const SumTable *table);
/* Merges the sums that differ only in the stack's outer frames. The results have no lengths. */
WaitSums wait_sums_by_kind(const WaitSums *by_stack);
/* Whether any of the first so many is traced, or is not. */
bool wait_sums_have(const WaitSums *sums, size_t first_count, bool traced);
