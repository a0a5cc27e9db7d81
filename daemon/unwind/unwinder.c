/* Requests for one process that arrive together make a batch. A batch gets one stack copy, and then goes through
 * rounds: the helper finishes the stacks that it can and asks for the files that the others need. If the helper dies or
 * hangs, the file that it was reading is banned, and the next round does without it. When no batch is in
 * its rounds, the helper closes all files. */
#include "unwind/unwinder.h"

#include <utlist.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/newer_calls.h"
#include "host/proc_parse.h"
#include "unwind/file_fetch.h"
#include "unwind/libc_frames.h"
#include "unwind/maps_cache.h"
#include "unwind/process.h"
#include "unwind/sandbox.h"
#include "unwind/stack_copy_job.h"
#include "unwind/unwind_job.h"

#define MAX_ACTIVE 16 /* batches that may hold a stack copy, of tasks with a stuck lock and of others each */
#define MAX_ROUNDS 32
#define MAX_ADDRESSES 1024
/* The batches of one sample follow each other more closely than this, and share their files. */
#define CLOSE_AFTER_US (10 * MSEC)
#define CLOSE_ONE_PROCESS_AFTER_US SEC

typedef struct StackRequest {
    Task *task; /* NULL once it is done */
    char state;
    long syscall;       /* at the moment of the copy, or -1 */
    Sampling *sampling; /* or NULL */
    TaskDone done;
    void *userdata;
} StackRequest;

typedef struct Batch {
    Unwinder *unwinder;
    Work work;
    pid_t pid, live_tid;
    bool lock_stuck, active;

    StackRequest *requests;
    size_t count, outcomes;
    uint64_t threads; /* a bit for each request that is not done */

    Buffer addresses;
    UserStack *named;
    UserStackDone done;
    void *userdata;

    int copy_fd;
    unsigned rounds, fetching;
    FileWant *wants;
    size_t want_count;
    Buffer refusals;
    struct Batch *prev, *next;
} Batch;

struct Unwinder {
    Pool *probes, *helpers;
    UnwindOptions options;
    FileFetcher *fetcher;
    MapsCache maps_cache;
    int reading_fd;
    sd_event_source *kick, *close_timer;
    Batch *waiting[2]; /* by `lock_stuck` */
    unsigned active[2], in_rounds;
    bool closing;
};

static void request_finish(Batch *batch, size_t number, UserStack *stack, Missing missing) {
    StackRequest *request = &batch->requests[number];
    AUTO(task_unref) Task *task = TAKE_PTR(request->task);
    if (!task)
        return;
    batch->threads &= ~(UINT64_C(1) << number);
    if (stack)
        libc_name_system_call(stack, request->syscall);
    user_stack_unref(task->user_stack);
    task->user_stack = user_stack_ref(stack);
    task_set_missing(task, FIELD_USER_STACK, missing);
    request->done(task, request->userdata);
}

static UserStack *bare_addresses(const Buffer *addresses) {
    UserStack *stack = user_stack_new();
    for (Cursor cursor = CURSOR(addresses->data, addresses->length); cursor.left > 0;)
        ARRAY_PUSH(stack->frames, stack->count)->address = cursor_u64(&cursor);
    return stack;
}

/* `missing` is for the requests that are not done. */
static void batch_finish(Batch *batch, Missing missing) {
    Unwinder *unwinder = batch->unwinder;
    for (size_t i = 0; i < batch->count; i++)
        request_finish(batch, i, NULL, missing);
    if (batch->work == WORK_NAME && !batch->named)
        batch->named = bare_addresses(&batch->addresses);
    if (batch->done)
        batch->done(batch->named, batch->userdata);

    unwinder->active[batch->lock_stuck] -= batch->active;
    if (batch->rounds > 0 && --unwinder->in_rounds == 0)
        timer_arm(unwinder->close_timer,
                  clock_now(CLOCK_MONOTONIC) +
                      (unwinder->options.one_process ? CLOSE_ONE_PROCESS_AFTER_US : CLOSE_AFTER_US));
    if (unwinder->waiting[batch->lock_stuck])
        sd_event_source_set_enabled(unwinder->kick, SD_EVENT_ONESHOT);
    user_stack_unref(batch->named);
    close_cleanup(&batch->copy_fd);
    buffer_done(&batch->addresses);
    buffer_done(&batch->refusals);
    free(batch->requests);
    free(batch->wants);
    free(batch);
}

static void start_round(Batch *batch);

static void on_fetched(const FileKey *key, const char *refusal, void *userdata) {
    Batch *batch = userdata;
    if (refusal) {
        buffer_append(&batch->refusals, key, sizeof(*key));
        buffer_pack_string(&batch->refusals, refusal);
    }
    if (--batch->fetching == 0)
        start_round(batch);
}

static void on_results(JobPart *part, void *userdata) {
    Batch *batch = userdata;
    for (WorkResult result; unwind_job_next_result(&part->bytes, &result); user_stack_unref(result.stack))
        if (!result.stack && batch->want_count < MAX_WANTS)
            *ARRAY_PUSH(batch->wants, batch->want_count) = result.want;
        else if (result.stack && result.thread < batch->count)
            request_finish(batch, result.thread, result.stack, NOT_MISSING);
        else if (batch->work == WORK_NAME && !batch->named)
            batch->named = user_stack_ref(result.stack);
}

/* Returns false if the helper was reading no file. */
static bool ban_culprit(Unwinder *unwinder, bool crashed) {
    FileKey key;
    if (read_exactly(unwinder->reading_fd, 0, &key, sizeof(key)) < 0 || key.role == FILE_NONE)
        return false;
    file_fetcher_ban(unwinder->fetcher, &key, crashed);
    return pwrite(unwinder->reading_fd, &(FileKey){0}, sizeof(key), 0) == sizeof(key);
}

/* Another round is worth it if the helper asked for files, or if it was lost over a file that is banned from now on. A
 * death in the first round is also tried again, since the helper may have been dead before it got the job. */
static bool prepare_another_round(const Batch *batch, int result) {
    bool died = result == -ECHILD;
    if (died || result == -ETIMEDOUT)
        return ban_culprit(batch->unwinder, died) || (died && batch->rounds == 1);
    return result >= 0 && batch->want_count > 0;
}

static Missing round_failure(int result) {
    if (result == -ECHILD)
        return MISSING(FAILED, "the unwinder died");
    return missing_from_error(result < 0 ? result : -EBADMSG);
}

static void on_round_done(int result, void *userdata) {
    Batch *batch = userdata;
    Unwinder *unwinder = batch->unwinder;
    if (!prepare_another_round(batch, result) || batch->rounds >= MAX_ROUNDS) {
        batch_finish(batch, round_failure(result));
        return;
    }
    batch->fetching = batch->want_count + 1;
    FOREACH(want, batch->wants, batch->want_count)
        file_fetch(unwinder->fetcher, want, batch->live_tid, batch->copy_fd, on_fetched, batch);
    on_fetched(NULL, NULL, batch);
}

static int start_helpers(Unwinder *unwinder) {
    if (unwinder->helpers)
        return 0;
    AUTO(close) int fd = memory_file_open("kstacks-reading");
    if (fd < 0)
        return fd;
    if (pwrite(fd, &(FileKey){0}, sizeof(FileKey), 0) < 0)
        return -errno;
    unwinder->reading_fd = TAKE_FD(fd);
    /* One helper, so that it is the one that gets what is put in the mailbox. */
    unwinder->helpers = pool_new(pool_event(unwinder->probes), pool_spawner(unwinder->probes),
                                 &(PoolOptions){.name = "unwind",
                                                .max_working = 1,
                                                .max_stuck = 8,
                                                .setup = sandbox_enter,
                                                .keep_idle = unwinder->options.lasting});
    return 0;
}

/* Returns an error without calling back. */
static int submit_work(Unwinder *unwinder, const Batch *batch, JobOrder job) {
    int r = unwinder->closing ? -ECANCELED : start_helpers(unwinder);
    int mailbox_fd = r < 0 ? r : file_fetcher_mailbox(unwinder->fetcher);
    if (mailbox_fd < 0)
        return mailbox_fd;

    WorkOrder order;
    memset(&order, 0, sizeof(order));
    order.work = batch->work;
    order.pid = batch->pid;
    order.threads = batch->threads;
    order.source_lines = unwinder->options.source_lines;
    order.no_guessing = unwinder->options.no_guessing;
    order.lasting = unwinder->options.lasting;
    order.last_round = batch->rounds == MAX_ROUNDS;
    AUTO(buffer_done) Buffer request = {0};
    buffer_append(&request, &order, sizeof(order));
    buffer_pack_bytes(&request, batch->addresses.data, batch->addresses.length);
    buffer_append(&request, batch->refusals.data, batch->refusals.length);

    int fds[WORK_FD_COUNT] = {
        [WORK_FD_COPY] = batch->copy_fd, [WORK_FD_MAILBOX] = mailbox_fd, [WORK_FD_READING] = unwinder->reading_fd};
    job.kind = unwind_job_kind(&order);
    job.request = &request;
    job.fds = fds;
    job.fd_count = batch->work == WORK_CLOSE ? WORK_FD_COPY : WORK_FD_COUNT;
    pool_submit(unwinder->helpers, &job);
    return 0;
}

static void start_round(Batch *batch) {
    batch->unwinder->in_rounds += batch->rounds++ == 0;
    batch->want_count = 0;
    int r = submit_work(batch->unwinder, batch,
                        (JobOrder){.on_part = on_results, .on_done = on_round_done, .userdata = batch});
    if (r < 0)
        batch_finish(batch, missing_from_error(r));
}

/* A helper that fails at this is gone, and its files with it. */
static void on_closed(int result, void *userdata) {
    if (result == -ECHILD || result == -ETIMEDOUT)
        ban_culprit(userdata, result == -ECHILD);
}

static int on_close_timer(sd_event_source *source, uint64_t usec, void *userdata) {
    (void)source, (void)usec;
    Unwinder *unwinder = userdata;
    if (unwinder->in_rounds == 0)
        submit_work(unwinder, &(Batch){.work = WORK_CLOSE}, (JobOrder){.on_done = on_closed, .userdata = unwinder});
    return 0;
}

static void follow_task(Task *task, const ThreadOutcome *outcome, const UnwindOptions *options) {
    KernelSymbols *symbols = options->follow;
    task->state = outcome->state;
    if (options->no_kernel_stacks)
        return;
    stack_unref(TAKE_PTR(task->kernel_stack));
    if (outcome->sampled)
        task->kernel_stack = kernel_symbols_resolve(symbols, outcome->chain.addresses, outcome->chain.count, true);
    else if (outcome->kernel_text)
        task->kernel_stack = proc_parse_stack(outcome->kernel_text);
    task_set_missing(task, FIELD_KERNEL_STACK, task->kernel_stack ? NOT_MISSING : missing_from_error(-EACCES));
}

static void on_copy_part(JobPart *part, void *userdata) {
    Batch *batch = userdata;
    const UnwindOptions *options = &batch->unwinder->options;
    if (part->fd_count > 0)
        batch->copy_fd = TAKE_FD(part->fds[0]);
    for (ThreadOutcome outcome; batch->outcomes < batch->count && stack_copy_next_outcome(&part->bytes, &outcome);) {
        size_t number = batch->outcomes++;
        if (outcome.error < 0) {
            request_finish(batch, number, NULL, stack_copy_failure(outcome.error));
            continue;
        }
        batch->requests[number].syscall = outcome.in_syscall ? outcome.syscall : -1;
        Sampling *sampling = batch->requests[number].sampling;
        if (sampling) {
            sampling->oracle_known = outcome.oracle_known;
            sampling->oracle_event = outcome.oracle_event;
        }
        batch->live_tid = batch->requests[number].task->tid;
        if (options->follow && outcome.state)
            follow_task(batch->requests[number].task, &outcome, options);
    }
}

static void on_copy_done(int result, void *userdata) {
    Batch *batch = userdata;
    if (result < 0 || (batch->work == WORK_UNWIND && batch->threads == 0)) {
        batch_finish(batch, stack_copy_failure(result));
        return;
    }
    if (batch->work == WORK_GATHER)
        maps_cache_put(&batch->unwinder->maps_cache, batch->pid, batch->copy_fd);
    start_round(batch);
}

static void batch_start(Batch *batch) {
    Unwinder *unwinder = batch->unwinder;
    batch->active = true;
    unwinder->active[batch->lock_stuck]++;
    if (batch->work == WORK_NAME && (batch->copy_fd = maps_cache_get(&unwinder->maps_cache, batch->pid)) >= 0) {
        start_round(batch);
        return;
    }

    StackCopyOrder order = {.pid = batch->pid, .follow = unwinder->options.follow};
    order.kernel_stacks = order.follow && !unwinder->options.no_kernel_stacks;
    FOREACH(request, batch->requests, batch->count) {
        const Sampling *sampling = request->sampling;
        order.threads[order.count++] = (ThreadOrder){request->task->tid, request->state, request->task->sched.entry,
                                                     sampling && sampling->in_bursts, request->task->sched.switches};
        if (sampling && sampling->oracle)
            order.oracle = *sampling->oracle;
    }
    stack_copy_submit(
        unwinder->probes, &order,
        (JobOrder){.last = batch->lock_stuck, .on_part = on_copy_part, .on_done = on_copy_done, .userdata = batch});
}

static int on_kick(sd_event_source *source, void *userdata) {
    (void)source;
    Unwinder *unwinder = userdata;
    for (int lock_stuck = false; lock_stuck <= true; lock_stuck++)
        for (Batch *batch; (batch = unwinder->waiting[lock_stuck]) && unwinder->active[lock_stuck] < MAX_ACTIVE;) {
            DL_DELETE(unwinder->waiting[lock_stuck], batch);
            batch_start(batch);
        }
    return 0;
}

static Batch *batch_queue(Unwinder *unwinder, Work work, pid_t pid, bool lock_stuck) {
    Batch *batch = NEW(Batch);
    *batch = (Batch){
        .unwinder = unwinder, .work = work, .pid = pid, .live_tid = pid, .lock_stuck = lock_stuck, .copy_fd = -1};
    DL_APPEND(unwinder->waiting[lock_stuck], batch);
    sd_event_source_set_enabled(unwinder->kick, SD_EVENT_ONESHOT);
    return batch;
}

/* An engine lists the threads of a process together, so a look at the last few batches is enough. */
static Batch *batch_with_room(const Unwinder *unwinder, pid_t pid, bool running, bool lock_stuck) {
    Batch *batch = unwinder->waiting[lock_stuck];
    for (int tries = 0; batch && tries < 8; tries++) {
        batch = batch->prev;
        if (batch->work == WORK_UNWIND && batch->pid == pid && batch->count < STACK_COPY_MAX_THREADS &&
            (batch->requests[0].state == 'R') == running)
            return batch;
    }
    return NULL;
}

static void request_stack(Unwinder *unwinder, Task *task, bool lock_stuck, Sampling *sampling, TaskDone done,
                          void *userdata) {
    user_stack_unref(task->user_stack);
    task->user_stack = task->kernel_thread ? user_stack_new() : NULL;
    bool exited = task->state == 'Z' || task->state == 'X', running = task->state == 'R';
    Missing missing = exited ? MISSING(GONE, "the task has exited") : missing_from_error(-ECANCELED);
    task_set_missing(task, FIELD_USER_STACK, task->kernel_thread ? NOT_MISSING : missing);
    if (task->kernel_thread || exited || unwinder->closing) {
        done(task, userdata);
        return;
    }
    Batch *batch = batch_with_room(unwinder, task->pid, running, lock_stuck)
                       ?: batch_queue(unwinder, WORK_UNWIND, task->pid, lock_stuck);
    batch->threads |= UINT64_C(1) << batch->count;
    *ARRAY_PUSH(batch->requests, batch->count) =
        (StackRequest){task_ref(task), task->state, -1, sampling, done, userdata};
}

void unwinder_fetch(Unwinder *unwinder, Task *task, bool lock_stuck, TaskDone done, void *userdata) {
    request_stack(unwinder, task, lock_stuck, NULL, done, userdata);
}

void unwinder_sample(Unwinder *unwinder, Task *task, Sampling *sampling, TaskDone done, void *userdata) {
    request_stack(unwinder, task, false, sampling, done, userdata);
}

void unwinder_remember(Unwinder *unwinder, pid_t pid, UserStackDone done, void *userdata) {
    Batch *batch = batch_queue(unwinder, WORK_GATHER, pid, false);
    batch->done = done;
    batch->userdata = userdata;
}

void unwinder_name(Unwinder *unwinder, pid_t pid, const uint64_t *addresses, size_t count, UserStackDone done,
                   void *userdata) {
    Batch *batch = batch_queue(unwinder, WORK_NAME, pid, false);
    buffer_append(&batch->addresses, addresses, MIN(count, MAX_ADDRESSES) * sizeof(*addresses));
    batch->done = done;
    batch->userdata = userdata;
}

void unwinder_release_binaries(Unwinder *unwinder) {
    if (unwinder->helpers)
        pool_renew(unwinder->helpers);
}

void unwinder_avoid(Unwinder *unwinder, const Resource *resource) {
    file_fetcher_avoid(unwinder->fetcher, resource);
}

Unwinder *unwinder_new(Pool *probes, const UnwindOptions *options) {
    Unwinder *unwinder = NEW(Unwinder);
    *unwinder =
        (Unwinder){.probes = probes, .options = *options, .fetcher = file_fetcher_new(probes), .reading_fd = -1};
    if (sd_event_add_defer(pool_event(probes), &unwinder->kick, on_kick, unwinder) < 0)
        abort();
    unwinder->close_timer = timer_new(pool_event(probes), on_close_timer, unwinder);
    return unwinder;
}

void unwinder_free(Unwinder *unwinder) {
    if (!unwinder)
        return;
    unwinder->closing = true;
    pool_free(unwinder->helpers);
    for (int lock_stuck = true; lock_stuck >= false; lock_stuck--)
        for (Batch *batch; (batch = unwinder->waiting[lock_stuck]);) {
            DL_DELETE(unwinder->waiting[lock_stuck], batch);
            batch_finish(batch, missing_from_error(-ECANCELED));
        }
    source_free(unwinder->kick);
    source_free(unwinder->close_timer);
    file_fetcher_free(unwinder->fetcher);
    maps_cache_done(&unwinder->maps_cache);
    close_cleanup(&unwinder->reading_fd);
    free(unwinder);
}
