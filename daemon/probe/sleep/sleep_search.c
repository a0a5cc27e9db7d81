#include "probe/sleep/sleep_search.h"

#include "base/word_list.h"
#include "host/host_files.h"
#include "probe/sleep/futex_call.h"
#include "probe/sleep/sleep_readers.h"

#define MAX_FOLLOWED 4096
#define PATIENT_THREADS 4
#define PATIENT_TRIES 40
#define RETRY_US 300
#define PART_BYTES 32768

static const struct SleepCall {
    const char *names;
    SleepReader read;
    bool may_be_wait; /* otherwise it matters only as a link of a chain */
} calls[] = {
    {"futex futex_time64", read_futex_sleep, true},
    {"read readv preadv2 recv*", read_input_sleep, true},
    {"write writev pwritev2 send* vmsplice connect", read_output_sleep, true},
    {"splice tee", read_splice_sleep, true},
    {"flock", read_flock_sleep, true},
    {"fcntl*", read_fcntl_sleep, true},
    {"open openat openat2 creat truncate*", read_lease_sleep, true},
    {"wait4 waitid waitpid *sigsuspend", read_child_sleep, false},
    {"poll ppoll*", read_poll_sleep, false},
    {"select _newselect pselect*", read_select_sleep, false},
    {"restart_syscall", read_restarted_sleep, true},
    {"io_uring_enter", read_ring_sleep, true},
};

static const struct SleepCall *find_call(const char *name) {
    FOREACH(call, calls, ELEMENTS(calls))
        if (name_in(name, call->names))
            return call;
    return NULL;
}

static bool may_be_wait(const struct SleepCall *call, const uint64_t *args) {
    return call && call->may_be_wait && (call->read != read_futex_sleep || futex_may_be_mutex(args));
}

bool sleep_may_be_wait(const char *syscall, const SyscallRegisters *entry) {
    return may_be_wait(find_call(syscall), entry->args);
}

static bool read_status(ThreadId thread, ProcStatus *ret) {
    return proc_read_status(HOST_ROOT, ret, "proc/%d/task/%d/status", thread.pid, thread.tid) >= 0;
}

/* A thread that retries within its call is asleep only between its tries. */
static bool read_call(ThreadId thread, unsigned tries, ThreadCall *ret) {
    int r;
    while ((r = thread_call_read(HOST_ROOT, thread, ret)) == -EAGAIN && --tries > 0)
        usleep(RETRY_US);
    return r >= 0;
}

/* The holder belongs to the call only if the thread slept in it throughout. */
static bool slept_throughout(const ThreadCall *call, const Sleep *sleep) {
    ProcStatus after;
    AUTO(thread_call_done) ThreadCall again = {0};
    return sleep->retries ||
           (read_call(call->thread, 1, &again) && streq(again.name, call->name) &&
            memcmp(again.args, call->args, sizeof(again.args)) == 0 && read_status(call->thread, &after) &&
            after.state == 'S' && after.switches == sleep->switches);
}

/* Returns whether there is anything to tell. */
static bool read_sleep(HolderSearch *search, bool in_any_call, unsigned tries, Sleep *sleep) {
    AUTO(thread_call_done) ThreadCall call = {0};
    if (thread_set_has(search->in_exec, sleep->thread.pid) || !read_call(sleep->thread, tries, &call))
        return false;
    const struct SleepCall *kind = find_call(call.name);
    ProcStatus status;
    if (!kind || !(in_any_call || may_be_wait(kind, call.args)) || !read_status(sleep->thread, &status) ||
        (status.state != 'S' && status.state != 'R'))
        return false;
    sleep->switches = status.switches;
    kind->read(search, &call, sleep);
    return sleep->cause != CAUSE_UNKNOWN && (!sleep->holder.tid || slept_throughout(&call, sleep));
}

static bool is_among(const ThreadSet *threads, size_t first, pid_t tid) {
    for (size_t i = first; i < threads->count; i++)
        if (threads->items[i].tid == tid)
            return true;
    return false;
}

/* A holder that was asked about may have been passed over for its call, and then gets another turn. */
static int tell_sleeps(Job *job, SleepQuestion *question, HolderSearch *search) {
    ThreadSet *queue = &question->sleepers;
    const size_t asked = queue->count;
    AUTO(thread_set_done) ThreadSet told = {0};
    AUTO(buffer_done) Buffer part = {0};
    for (size_t i = 0; i < queue->count; i++) {
        /* A glance gets no second search. What it has by then is worth more than the rest. */
        if (i < asked && question->may_stop_early && clock_now(CLOCK_MONOTONIC) > search->deadline_mono)
            i = asked;
        if (i == queue->count)
            break;
        if (i == asked)
            thread_set_sort(&told);
        unsigned tries = question->tells_all && i < PATIENT_THREADS ? PATIENT_TRIES : 1;
        AUTO(sleep_done) Sleep sleep = {.thread = queue->items[i]};
        if ((i >= asked && thread_set_has(&told, sleep.thread.tid)) ||
            !read_sleep(search, question->tells_all || i >= asked, tries, &sleep) ||
            !(sleep.holder.tid || sleep.cause == CAUSE_ASYNC_IO || question->tells_all))
            continue;
        if (i < asked)
            thread_set_add(&told, sleep.thread);

        ProcStatus holder = {0};
        if (sleep.holder.tid)
            read_status(sleep.holder, &holder);
        sleep.holder_is_stopped = state_is_stopped(holder.state);
        sleep.holder_switches = holder.switches;
        if (holder.state == 'S' && queue->count < asked + MAX_FOLLOWED && !is_among(queue, asked, sleep.holder.tid))
            thread_set_add(queue, sleep.holder);
        sleep_pack(&sleep, &part);
        if (!sleep.holder.tid && part.length < PART_BYTES)
            continue;
        int r = job_send_part(job, &part, NULL, 0);
        if (r < 0)
            return r;
        buffer_truncate(&part, 0);
    }
    return part.length > 0 ? job_send_part(job, &part, NULL, 0) : 0;
}

static int run_search(Job *job) {
    AUTO(sleep_question_done) SleepQuestion question = {0};
    ThreadSet *sets[] = {&question.sleepers, &question.troubled, &question.in_exec, &question.memory_stuck};
    FOREACH(set, sets, ELEMENTS(sets))
        **set = thread_set_unpack(&job->request);
    question.tells_all = cursor_u64(&job->request);
    question.may_stop_early = cursor_u64(&job->request);
    AUTO(holder_search_done)
    HolderSearch search = {.root_fd = HOST_ROOT,
                           .began_mono = clock_now(CLOCK_MONOTONIC),
                           .deadline_mono = clock_now(CLOCK_MONOTONIC) + cursor_u64(&job->request),
                           .troubled = &question.troubled,
                           .in_exec = &question.in_exec,
                           .memory_stuck = &question.memory_stuck};
    return tell_sleeps(job, &question, &search);
}

static const JobKind search_job = {.run = run_search, .timeout_us = 5 * SEC};

void sleep_question_done(SleepQuestion *question) {
    ThreadSet *sets[] = {&question->sleepers, &question->troubled, &question->in_exec, &question->memory_stuck};
    FOREACH(set, sets, ELEMENTS(sets))
        thread_set_done(*set);
}

void sleep_search_start(Pool *probes, const SleepQuestion *question, void (*on_part)(JobPart *part, void *userdata),
                        void (*on_done)(int result, void *userdata), void *userdata) {
    AUTO(buffer_done) Buffer request = {0};
    const ThreadSet *sets[] = {&question->sleepers, &question->troubled, &question->in_exec, &question->memory_stuck};
    FOREACH(set, sets, ELEMENTS(sets)) {
        size_t most = set == sets ? SLEEP_SEARCH_MAX_THREADS : SLEEP_SEARCH_MAX_TROUBLED;
        thread_set_pack(&(ThreadSet){(*set)->items, MIN((*set)->count, most)}, &request);
    }
    buffer_pack_u64(&request, question->tells_all);
    buffer_pack_u64(&request, question->may_stop_early);
    buffer_pack_u64(&request, question->budget_us);
    pool_submit(probes, &(JobOrder){.kind = &search_job,
                                    .target = 1,
                                    .request = &request,
                                    .on_part = on_part,
                                    .on_done = on_done,
                                    .userdata = userdata});
}
