#include "report/wait_sums.h"

#include <uthash.h>

#include "diagnose/classify.h"
#include "report/reported_incidents.h"
#include "store/format/encode.h"

#define BUCKET_BUDGET ((size_t)8 << 20)

struct SumBucket {
    WaitSum sum;
    Lengths lengths;
    uint64_t key;
    size_t size, holders;
    UT_hash_handle hh;
};

struct SumTable {
    SumBucket *buckets, rest[2 * CAUSE_COUNT];
    size_t size, refusals;
};

static SumBucket *rest_of(SumTable *table, Cause cause, bool traced) {
    return &table->rest[2 * cause + traced];
}

SumTable *sum_table_new(void) {
    SumTable *table = NEW(SumTable);
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++)
        for (int traced = 0; traced < 2; traced++) {
            SumBucket *rest = rest_of(table, cause, traced);
            rest->sum = (WaitSum){.cause = cause, .traced = traced, .lengths = &rest->lengths};
        }
    return table;
}

static void bucket_add(SumBucket *bucket, const WaitSum *more) {
    bucket->sum.waits += more->waits;
    bucket->sum.total_us += more->total_us;
    bucket->sum.longest_us = MAX(bucket->sum.longest_us, more->longest_us);
    if (more->lengths)
        lengths_merge(&bucket->lengths, more->lengths);
}

static void evict(SumTable *table, SumBucket *bucket) {
    bucket_add(rest_of(table, bucket->sum.cause, bucket->sum.traced), &bucket->sum);
    table->size -= bucket->size;
    HASH_DEL(table->buckets, bucket); /* NOLINT(clang-analyzer-core.NullDereference): it is in the table */
    task_unref(bucket->sum.task);
    lengths_done(&bucket->lengths);
    free(bucket);
}

void sum_table_free(SumTable *table) {
    while (table->buckets)
        evict(table, table->buckets);
    FOREACH(rest, table->rest, ELEMENTS(table->rest))
        lengths_done(&rest->lengths);
    free(table);
}

static int lightest_first(const SumBucket *a, const SumBucket *b) {
    return (a->sum.total_us > b->sum.total_us) - (a->sum.total_us < b->sum.total_us);
}

/* Sorting is tried again only after as many refusals as make it worth while. */
static bool make_room(SumTable *table) {
    if (table->size < BUCKET_BUDGET)
        return true;
    if (table->refusals++ % (HASH_COUNT(table->buckets) / 8 + 1) != 0)
        return false;
    HASH_SORT(table->buckets, lightest_first);
    SumBucket *bucket, *following;
    HASH_ITER(hh, table->buckets, bucket, following)
        if (bucket->holders == 0 && table->size > BUCKET_BUDGET / 2)
            evict(table, bucket);
    if (table->size > BUCKET_BUDGET / 4 * 3)
        return table->size < BUCKET_BUDGET;
    table->refusals = 0;
    return true;
}

static uint64_t program_key(const char *host, const Task *task) {
    uint64_t key = hash_bytes(hash_string(HASH_SEED, host), task->comm, task_kind_length(task));
    key = hash_string(hash_string(key, task->unit ?: task->pod ? task->pod->uid : NULL), task->syscall);
    key = hash_string(hash_string(key, task->resource.mount), task->resource.source);
    return hash_u64(key, task->cause);
}

static SumBucket *bucket_for(SumTable *table, const char *host, const Task *task, bool traced) {
    /* The sum of a storm may have no more than its cause. */
    if (traced && !task->comm)
        return rest_of(table, task->cause, traced);
    uint64_t key = hash_u64(hash_u64(program_key(host, task), traced), stack_hash(task->kernel_stack));
    key = hash_u64(key, user_stack_hash(task->user_stack));
    SumBucket *bucket;
    HASH_FIND(hh, table->buckets, &key, sizeof(key), bucket);
    if (bucket)
        return bucket;
    if (!make_room(table))
        return rest_of(table, task->cause, traced);

    Task *example = task_copy(task);
    strings_done(&example->cmdline);
    waker_assign(&example->waker, NULL);
    example->blocked_by = (TaskEdge){0};
    bucket = NEW(SumBucket);
    /* The record's other tasks will let go of the stacks that they share with this one. */
    size_t stack_size = task->kernel_stack ? cmdline_size(&task->kernel_stack->frames) : 0;
    *bucket = (SumBucket){
        .sum = {.task = example, .host = host, .cause = task->cause, .traced = traced, .lengths = &bucket->lengths},
        .key = key,
        .size = sizeof(SumBucket) + task_size(example) + stack_size +
                (task->user_stack ? task->user_stack->count * 384 : 0),
    };
    table->size += bucket->size;
    HASH_ADD(hh, table->buckets, key, sizeof(key), bucket);
    return bucket;
}

SumBucket *sum_table_hold(SumTable *table, const char *host, const Task *task) {
    SumBucket *bucket = bucket_for(table, host, task, false);
    bucket->holders++;
    return bucket;
}

void sum_bucket_release(SumBucket *bucket) {
    if (bucket)
        bucket->holders--;
}

const WaitSum *sum_bucket_sum(const SumBucket *bucket) {
    return &bucket->sum;
}

void sum_bucket_add_estimate(SumBucket *bucket, uint64_t waits, usec_t total_us, usec_t longest_us) {
    bucket_add(bucket, &(WaitSum){.waits = waits, .total_us = total_us, .longest_us = longest_us});
}

void sum_table_add_traced(SumTable *table, const char *host, const Task *task, const Lengths *lengths,
                          usec_t selected_us) {
    SumBucket *bucket = bucket_for(table, host, task, true);
    size_t old_bins = bucket->lengths.bin_count;
    bucket_add(bucket, &(WaitSum){.waits = lengths->waits,
                                  .total_us = selected_us,
                                  .longest_us = lengths_longest(lengths),
                                  .lengths = lengths});
    /* An array may have room for twice its count. */
    size_t growth = bucket->sum.task ? 2 * (bucket->lengths.bin_count - old_bins) * sizeof(LengthBin) : 0;
    bucket->size += growth;
    table->size += growth;
}

static int largest_first(const void *a, const void *b) {
    const WaitSum *x = a, *y = b;
    if (x->total_us != y->total_us)
        return x->total_us > y->total_us ? -1 : 1;
    pid_t x_tid = x->task ? x->task->tid : 0, y_tid = y->task ? y->task->tid : 0;
    return (x_tid > y_tid) - (x_tid < y_tid);
}

static WaitSums sorted(WaitSums sums) {
    if (sums.count > 0)
        qsort(sums.items, sums.count, sizeof(WaitSum), largest_first);
    return sums;
}

WaitSums sum_table_by_stack(const SumTable *table) {
    WaitSums sums = {0};
    for (const SumBucket *bucket = table->buckets; bucket; bucket = bucket->hh.next)
        if (bucket->sum.total_us > 0)
            *ARRAY_PUSH(sums.items, sums.count) = bucket->sum;
    FOREACH(bucket, table->rest, ELEMENTS(table->rest))
        if (bucket->sum.total_us > 0)
            *ARRAY_PUSH(sums.items, sums.count) = bucket->sum;
    return sorted(sums);
}

WaitSums wait_sums_by_kind(const WaitSums *by_stack) {
    AUTO(free) SumBucket *storage = xcalloc(by_stack->count, sizeof(SumBucket));
    SumBucket *kinds = NULL, *unused = storage, *kind;
    FOREACH(sum, by_stack->items, by_stack->count) {
        uint64_t key =
            sum->task ? hash_string(program_key(sum->host, sum->task), task_waits_for(sum->task, false)) : sum->cause;
        key = hash_u64(key, sum->traced);
        HASH_FIND(hh, kinds, &key, sizeof(key), kind);
        if (!kind) {
            kind = unused++;
            *kind = (SumBucket){
                .sum = {.task = sum->task, .host = sum->host, .cause = sum->cause, .traced = sum->traced}, .key = key};
            HASH_ADD(hh, kinds, key, sizeof(key), kind);
        }
        bucket_add(kind, sum);
    }
    HASH_CLEAR(hh, kinds);

    WaitSums sums = {0};
    FOREACH(bucket, storage, unused - storage) {
        /* A wait whose stack changed was counted under its first. */
        bucket->sum.waits = MAX(bucket->sum.waits, 1);
        bucket->sum.p99_us = lengths_percentile(&bucket->lengths, 99);
        lengths_done(&bucket->lengths);
        *ARRAY_PUSH(sums.items, sums.count) = bucket->sum;
    }
    return sorted(sums);
}

bool wait_sums_have(const WaitSums *sums, size_t first_count, bool traced) {
    FOREACH(sum, sums->items, MIN(sums->count, first_count))
        if (sum->traced == traced)
            return true;
    return false;
}
