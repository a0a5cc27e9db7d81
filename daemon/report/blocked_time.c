#include "report/blocked_time.h"

#include <uthash.h>

#include "diagnose/classify.h"
#include "report/reported_incidents.h"
#include "store/format/encode.h"

#define BUCKET_BUDGET ((size_t)8 << 20)
#define MAX_OPEN_WAITS 40000

typedef struct Bucket {
    WaitSum sum;
    uint64_t key;
    size_t size, open_waits;
    UT_hash_handle hh;
} Bucket;

/* A wait's time goes to its bucket only at the end, or when its stack changes, because its details may come late. */
typedef struct OpenWait {
    uint64_t id, stack;
    pid_t tid;
    bool tracked, counted, summed;
    usec_t waited_us, time; /* as last heard */
    usec_t known_us, pending_us;
    Bucket *bucket; /* NULL if the task is not selected, or only runs */
    UT_hash_handle hh;
} OpenWait;

struct BlockedTime {
    const Selection *selection;
    OpenWait *open;
    Bucket *buckets, rest[CAUSE_COUNT];
    size_t size, refusals;
};

BlockedTime *blocked_time_new(const Selection *selection) {
    BlockedTime *blocked_time = NEW(BlockedTime);
    blocked_time->selection = selection;
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++)
        blocked_time->rest[cause].sum.cause = cause;
    return blocked_time;
}

static void sum_add(WaitSum *sum, const WaitSum *more) {
    sum->waits += more->waits;
    sum->total_us += more->total_us;
    sum->longest_us = MAX(sum->longest_us, more->longest_us);
}

static void evict(BlockedTime *blocked_time, Bucket *bucket) {
    sum_add(&blocked_time->rest[bucket->sum.cause].sum, &bucket->sum);
    blocked_time->size -= bucket->size;
    HASH_DEL(blocked_time->buckets, bucket); /* NOLINT(clang-analyzer-core.NullDereference): it is in the table */
    task_unref(bucket->sum.task);
    free(bucket);
}

static int lightest_first(const Bucket *a, const Bucket *b) {
    return (a->sum.total_us > b->sum.total_us) - (a->sum.total_us < b->sum.total_us);
}

/* Sorting is tried again only after as many refusals as make it worth while. */
static bool make_room(BlockedTime *blocked_time) {
    if (blocked_time->size < BUCKET_BUDGET)
        return true;
    if (blocked_time->refusals++ % (HASH_COUNT(blocked_time->buckets) / 8 + 1) != 0)
        return false;
    HASH_SORT(blocked_time->buckets, lightest_first);
    Bucket *bucket, *following;
    HASH_ITER(hh, blocked_time->buckets, bucket, following)
        if (bucket->open_waits == 0 && blocked_time->size > BUCKET_BUDGET / 2)
            evict(blocked_time, bucket);
    if (blocked_time->size > BUCKET_BUDGET / 4 * 3)
        return blocked_time->size < BUCKET_BUDGET;
    blocked_time->refusals = 0;
    return true;
}

static uint64_t program_key(const char *host, const Task *task) {
    uint64_t key = hash_bytes(hash_string(HASH_SEED, host), task->comm, task_kind_length(task));
    key = hash_string(hash_string(key, task->unit ?: task->pod ? task->pod->uid : NULL), task->syscall);
    key = hash_string(hash_string(key, task->resource.mount), task->resource.source);
    return hash_u64(key, task->cause);
}

static Bucket *bucket_for(BlockedTime *blocked_time, const char *host, const Task *task) {
    uint64_t key = hash_u64(program_key(host, task), stack_hash(task->kernel_stack));
    key = hash_u64(key, user_stack_hash(task->user_stack));
    Bucket *bucket;
    HASH_FIND(hh, blocked_time->buckets, &key, sizeof(key), bucket);
    if (bucket)
        return bucket;
    if (!make_room(blocked_time))
        return &blocked_time->rest[task->cause];

    Task *example = task_copy(task);
    strings_done(&example->cmdline);
    example->blocked_by = (TaskEdge){0};
    bucket = NEW(Bucket);
    /* The record's other tasks will let go of the stacks that they share with this one. */
    size_t stack_size = task->kernel_stack ? cmdline_size(&task->kernel_stack->frames) : 0;
    *bucket = (Bucket){
        .sum = {.task = example, .host = host, .cause = task->cause},
        .key = key,
        .size =
            sizeof(Bucket) + task_size(example) + stack_size + (task->user_stack ? task->user_stack->count * 384 : 0),
    };
    blocked_time->size += bucket->size;
    HASH_ADD(hh, blocked_time->buckets, key, sizeof(key), bucket);
    return bucket;
}

static void advance(BlockedTime *blocked_time, const BlockedTimeRun *run, OpenWait *wait, usec_t waited_us,
                    usec_t known_us, usec_t time) {
    usec_t start = usec_between(usec_between(wait->waited_us, waited_us), time);
    usec_t selected_us = selection_overlap(blocked_time->selection, MAX(start, run->counted_until), time);
    if (selected_us > 0 && !wait->summed && known_us >= run->period_us - run->period_us / 8)
        wait->known_us = known_us;
    wait->pending_us += selected_us;
    wait->waited_us = MAX(wait->waited_us, waited_us);
    wait->time = time;
    wait->tracked = true;
}

static void add_to_bucket(OpenWait *wait) {
    if (wait->bucket && wait->pending_us > 0) {
        sum_add(&wait->bucket->sum,
                &(WaitSum){.waits = !wait->counted, .total_us = wait->pending_us, .longest_us = wait->known_us});
        wait->counted = true;
    }
    wait->pending_us = 0;
}

static void move_to(OpenWait *wait, Bucket *bucket) {
    if (wait->bucket)
        wait->bucket->open_waits--;
    wait->bucket = bucket;
    if (bucket)
        bucket->open_waits++;
}

static void close_wait(BlockedTime *blocked_time, OpenWait *wait) {
    add_to_bucket(wait);
    move_to(wait, NULL);
    HASH_DEL(blocked_time->open, wait); /* NOLINT(clang-analyzer-core.NullDereference): it is in the table */
    free(wait);
}

static OpenWait *find_wait(const BlockedTime *blocked_time, uint64_t id) {
    OpenWait *wait;
    HASH_FIND(hh, blocked_time->open, &id, sizeof(id), wait);
    return wait;
}

void blocked_time_open(BlockedTime *blocked_time, const BlockedTimeRun *run, const Task *task, usec_t time) {
    OpenWait *wait = find_wait(blocked_time, task->wait_id);
    if (!wait) {
        if (HASH_COUNT(blocked_time->open) >= MAX_OPEN_WAITS)
            close_wait(blocked_time, blocked_time->open);
        wait = NEW(OpenWait);
        wait->id = task->wait_id;
        wait->tid = task->tid;
        wait->counted = task->since && task->since < run->counted_until;
        HASH_ADD(hh, blocked_time->open, id, sizeof(wait->id), wait);
    }
    wait->summed = task->summed;
    advance(blocked_time, run, wait, task->waited_us, task->waited_us, time);

    bool blocked = task_is_blocked(task);
    if (wait->stack != 0 && wait->stack != stack_hash(task->kernel_stack) && task->cause != CAUSE_KERNEL_SPIN)
        add_to_bucket(wait);
    wait->stack = stack_hash(task->kernel_stack);
    move_to(wait, blocked && selection_has_task(blocked_time->selection, task)
                      ? bucket_for(blocked_time, run->host, task)
                      : NULL);
}

void blocked_time_update(BlockedTime *blocked_time, const BlockedTimeRun *run, const Task *task, usec_t time,
                         bool ended) {
    OpenWait *wait = find_wait(blocked_time, task->wait_id);
    if (!wait)
        return;
    /* The eighth allows for samples that were a little less than a period apart. */
    usec_t period_us = run->period_us, sampled_us = ((task->waited_us + period_us / 8) / period_us + 1) * period_us;
    advance(blocked_time, run, wait, ended ? sampled_us : task->waited_us, task->waited_us, time);
    if (ended)
        close_wait(blocked_time, wait);
}

void blocked_time_lose_track(BlockedTime *blocked_time) {
    for (OpenWait *wait = blocked_time->open; wait; wait = wait->hh.next)
        wait->tracked = false;
}

void blocked_time_end_run(BlockedTime *blocked_time, const BlockedTimeRun *run, usec_t last_sample,
                          void (*on_wait)(const Task *, void *), void *userdata) {
    while (blocked_time->open) {
        OpenWait *wait = blocked_time->open;
        if (wait->tracked && last_sample > wait->time) {
            usec_t waited_us = wait->waited_us + (last_sample - wait->time);
            advance(blocked_time, run, wait, waited_us, waited_us, last_sample);
            on_wait(&(Task){.wait_id = wait->id, .tid = wait->tid, .waited_us = wait->waited_us}, userdata);
        }
        close_wait(blocked_time, wait);
    }
}

void blocked_time_free(BlockedTime *blocked_time) {
    while (blocked_time->open)
        close_wait(blocked_time, blocked_time->open);
    while (blocked_time->buckets)
        evict(blocked_time, blocked_time->buckets);
    free(blocked_time);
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

WaitSums blocked_time_by_stack(const BlockedTime *blocked_time) {
    WaitSums sums = {0};
    for (const Bucket *bucket = blocked_time->buckets; bucket; bucket = bucket->hh.next)
        if (bucket->sum.total_us > 0)
            *ARRAY_PUSH(sums.items, sums.count) = bucket->sum;
    FOREACH(bucket, blocked_time->rest, CAUSE_COUNT)
        if (bucket->sum.total_us > 0)
            *ARRAY_PUSH(sums.items, sums.count) = bucket->sum;
    return sorted(sums);
}

WaitSums wait_sums_by_kind(const WaitSums *by_stack) {
    AUTO(free) Bucket *storage = xcalloc(by_stack->count, sizeof(Bucket));
    Bucket *kinds = NULL, *unused = storage, *kind;
    FOREACH(sum, by_stack->items, by_stack->count) {
        uint64_t key =
            sum->task ? hash_string(program_key(sum->host, sum->task), task_waits_for(sum->task, false)) : sum->cause;
        HASH_FIND(hh, kinds, &key, sizeof(key), kind);
        if (kind) {
            sum_add(&kind->sum, sum);
            continue;
        }
        kind = unused++;
        *kind = (Bucket){.sum = *sum, .key = key};
        HASH_ADD(hh, kinds, key, sizeof(key), kind);
    }
    HASH_CLEAR(hh, kinds);

    WaitSums sums = {0};
    FOREACH(bucket, storage, unused - storage) {
        /* A wait whose stack changed was counted under its first. */
        bucket->sum.waits = MAX(bucket->sum.waits, 1);
        *ARRAY_PUSH(sums.items, sums.count) = bucket->sum;
    }
    return sorted(sums);
}
