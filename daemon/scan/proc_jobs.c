/* The /proc engine's side of its jobs: it submits them, and puts what the helpers send into the table. */
#include "scan/proc_engine.h"

typedef struct ProcJob {
    ProcEngine *engine;
    bool awaited;
    unsigned generation; /* of the table, when it was submitted */
    size_t count;
    ProbeTarget targets[];
} ProcJob;

static void take_times(ProcEngine *engine, const ProcProcess *process, ProcThread *thread, const ProbePart *part) {
    TrackedThread *tracked = thread->tracked;
    ScannedThread *scanned = &tracked->scanned;
    scanned->no_times = part->stat_error < 0 ? missing_from_error(part->stat_error) : NOT_MISSING;
    if (is_missing(scanned->no_times))
        return;
    const ProcStat *stat = &part->stat;
    if (tracked->start_known && scanned->start_ticks != stat->start_ticks)
        thread->birth = ++engine->table.births;
    tracked->start_known = true;
    tracked->cpu = stat->cpu;
    scanned->start_ticks = stat->start_ticks;
    scanned->tty = stat->tty;
    scanned->cpu_us = MAX(ticks_to_usec(stat->user_ticks + stat->system_ticks), thread_cpu_us(process, thread));
    scanned->sched.user_us = ticks_to_usec(stat->user_ticks);
    if (part->stage == PROBE_WHOLE)
        scanned->sched.progress = stat->faults + part->io;
}

/* The task still existed after the read, so ENOENT means that this kernel does not have the file. */
static Missing why_unreadable(int error) {
    if (error == -ENOENT)
        return MISSING(UNSUPPORTED, "this kernel does not give it in /proc");
    return missing_from_error(error);
}

static Missing why_stack_is_missing(char state, int error) {
    return error < 0 ? why_unreadable(error) : why_no_stack(state);
}

static Missing why_syscall_is_missing(char state, int error) {
    if (state == 'R')
        return NO_SYSCALL_RUNNING;
    return error < 0 ? why_unreadable(error) : NOT_MISSING;
}

static Stack *shared_stack(ProcEngine *engine, const char *text) {
    uint64_t key = hash_string(HASH_SEED, text);
    Stack *stack = stack_table_find(&engine->stacks, key);
    if (!stack) {
        stack = proc_parse_stack(text);
        stack_table_add(&engine->stacks, key, stack);
    }
    if (stack->frames.count == 0)
        stack_unref(TAKE_PTR(stack));
    return stack;
}

/* Without the `children` file, a process's only child is the best guess. */
static pid_t only_child(const ProcTable *table, pid_t pid) {
    pid_t child = 0;
    FOREACH_PROCESS(process, table)
        if (process->ppid == pid && TAKE_VALUE(child, process->pid))
            return 0;
    return child;
}

/* A profile takes every thread many times a second, and dates no sleep. */
static bool needs_onset(const ProcEngine *engine, const ProcThread *thread) {
    return !engine->run || is_blocked(engine, thread) || (engine->run->options.listed && thread->state != 'R');
}

static void take_wait(ProcEngine *engine, ProcThread *thread, const ProbePart *part, const char *stack) {
    ScannedThread *scanned = &thread->tracked->scanned;
    stack_unref(scanned->stack);
    scanned->stack = part->stack_error < 0 ? NULL : shared_stack(engine, stack);
    scanned->no_stack = scanned->stack ? NOT_MISSING : why_stack_is_missing(thread->state, part->stack_error);
    scanned->sched.stack_unread = false;
    scanned->sched.entry = part->entry;
    scanned->sched.queued_us = part->schedstat.queued_ns / 1000;
    scanned->cpu_us = MAX(scanned->cpu_us, part->schedstat.runtime_ns / 1000);
    scanned->no_syscall = why_syscall_is_missing(thread->state, part->syscall_error);
    pid_t child = part->child_error < 0 ? only_child(&engine->table, scanned->pid) : part->child;
    scanned->blocked_by = (TaskEdge){child, EDGE_VFORK, CERTAINTY_LIKELY};
    scanned->no_holder = part->child_error < 0 && !child ? why_unreadable(part->child_error) : NOT_MISSING;

    thread->tracked->last_ran_us = is_missing(scanned->no_times) ? 0 : part->last_ran_us;
    if (thread->tracked->last_ran_us && needs_onset(engine, thread))
        task_clocks_prepare(engine->clocks, thread->tracked->cpu);
}

static void take_whole(ProcEngine *engine, ProcProcess *process, ProcThread *thread, const ProbePart *part,
                       const char *stack) {
    /* A task that was seen in D or R counts as that, even if it has moved on: to drop it would hide short waits. */
    bool any_state_will_do = thread->is_holder || (engine->run && engine->run->options.all_states);
    bool usable = part->steady && part->status.switches >= thread->switches &&
                  (part->status.state == thread->state || any_state_will_do);
    if (usable) {
        proc_table_take_status(&engine->table, process, thread, &part->status);
        proc_table_track(&engine->table, process, thread, &part->status);
    }
    if (!thread->tracked)
        return;
    take_times(engine, process, thread, part);
    thread->probed = usable;
    if (usable) {
        take_wait(engine, thread, part, stack);
        return;
    }
    ScannedThread *scanned = &thread->tracked->scanned;
    scanned->no_stack = scanned->no_syscall = MISSING(MOVED_ON, "the task moved on before it could be read");
    scanned->sched.stack_unread = false;
    thread->hot = true;
}

static ProcThread *find_target(const ProcJob *job, const ProbeTarget *target, ProcProcess **ret_process) {
    *ret_process = proc_table_find(&job->engine->table, target->pid);
    return *ret_process ? process_find_thread(*ret_process, target->tid) : NULL;
}

static void on_thread_part(JobPart *sent, void *userdata) {
    ProcJob *job = userdata;
    ProbePart part;
    cursor_copy(&sent->bytes, &part, sizeof(part));
    const char *stack = cursor_string(&sent->bytes);
    if (sent->bytes.failed || part.target >= job->count)
        return;
    ProbeTarget *target = &job->targets[part.target];
    ProcProcess *process;
    ProcThread *thread = find_target(job, target, &process);
    target->if_stalled = false;
    if (!thread || thread->birth != target->birth)
        return;

    thread_drop_task(thread);
    if (part.stage == PROBE_WHOLE)
        take_whole(job->engine, process, thread, &part, stack);
    else if (part.stage == PROBE_TIMES && thread->tracked)
        take_times(job->engine, process, thread, &part);
    target->birth = thread->birth;

    ScannedThread *scanned = thread->tracked ? &thread->tracked->scanned : NULL;
    if (scanned && part.stage == PROBE_CHILD && scanned->blocked_by.tid == part.child)
        scanned->blocked_by.certainty = CERTAINTY_MEASURED;
    if (scanned && part.stage == PROBE_WHOLE && scanned->blocked_by.tid)
        proc_plan_holder(job->engine, scanned->blocked_by.tid);
}

static void end_job(ProcJob *job, int result) {
    ProcEngine *engine = job->engine;
    engine->pending -= job->awaited;
    free(job);
    if (result != -ECANCELED)
        proc_finish_if_answered(engine);
}

static void mark_unread(ScannedThread *scanned, int error) {
    scanned->no_stack = scanned->no_syscall = missing_from_error(error);
    scanned->sched.stack_unread = error == -ECANCELED;
    if (is_missing(scanned->no_times))
        scanned->no_times = missing_from_error(error);
}

static void on_threads_done(int result, void *userdata) {
    ProcJob *job = userdata;
    FOREACH(target, job->targets, job->count) {
        ProcProcess *process;
        ProcThread *thread = find_target(job, target, &process);
        if (!thread)
            continue;
        thread->probing = false;
        if (thread->birth != target->birth || thread->switches != target->switches)
            continue;
        thread->ordinary |= result >= 0 && target->if_stalled;
        if (result != -EHOSTDOWN)
            process->lock_stuck = result == -ETIMEDOUT;
        /* While a target is backed off, the timeout stays the reason. */
        if (result < 0 && thread->tracked && !thread->probed)
            mark_unread(&thread->tracked->scanned, result == -EHOSTDOWN ? -ETIMEDOUT : result);
        /* It turned out to be a holder while only its stack was being looked at. */
        if (job->engine->run && thread->is_holder && target->if_stalled)
            proc_plan_process(job->engine, process, false);
    }
    end_job(job, result);
}

/* The thread stays unprobed, so the next scan reads the rest if this sleep lasts. */
static bool take_usual_stack(const ProcEngine *engine, const ProcThread *thread, uint64_t hash) {
    Stack *usual = engine->run->options.usual_stack(thread->tid, engine->run->options.userdata);
    if (!usual || usual->hash != hash || !thread->tracked)
        return false;
    ScannedThread *scanned = &thread->tracked->scanned;
    stack_unref(TAKE_VALUE(scanned->stack, stack_ref(usual)));
    scanned->no_stack = NOT_MISSING;
    scanned->sched.stack_unread = false;
    return true;
}

static void on_stack_hashes(int result, Cursor *reply, void *userdata) {
    ProcJob *job = userdata;
    ProcEngine *engine = job->engine;
    bool is_in_time = engine->run && engine->table.generation == job->generation && result != -ECANCELED;
    FOREACH(target, job->targets, job->count) {
        uint64_t hash = cursor_u64(reply);
        ProcProcess *process;
        ProcThread *thread = find_target(job, target, &process);
        if (!thread)
            continue;
        thread->probing = false;
        if (is_in_time && !take_usual_stack(engine, thread, hash))
            proc_plan_process(engine, process, true);
    }
    end_job(job, result);
}

static void on_kernel_part(JobPart *sent, void *userdata) {
    ProcEngine *engine = ((ProcJob *)userdata)->engine;
    KernelStatus part;
    ProcProcess *process =
        cursor_copy(&sent->bytes, &part, sizeof(part)) ? proc_table_find(&engine->table, part.status.pid) : NULL;
    if (!process)
        return;
    proc_table_take_kernel_status(&engine->table, process, &part.status, part.flags);
    /* Idle kernel threads are many, and must not keep the sleepers of user space from being looked at in time. */
    if (engine->run)
        proc_plan_process(engine, process, state_is_sleep(part.status.state));
}

static void on_kernel_done(int result, void *userdata) {
    ProcJob *job = userdata;
    FOREACH(target, job->targets, job->count) {
        ProcProcess *process = proc_table_find(&job->engine->table, target->tid);
        if (process)
            process->asking = false;
    }
    end_job(job, result);
}

static void submit(ProcEngine *engine, JobOrder *order, const ProbeTarget *targets, size_t count, bool awaited) {
    ProcJob *job = xcalloc(1, sizeof(*job) + count * sizeof(*targets));
    *job = (ProcJob){.engine = engine, .awaited = awaited, .generation = engine->table.generation, .count = count};
    memcpy(job->targets, targets, count * sizeof(*targets));
    engine->pending += awaited;
    order->userdata = job;
    pool_submit(engine->probes, order);
}

void proc_ask_threads(ProcEngine *engine, ProcProcess *process, const ProbeTarget *targets, size_t count, bool last) {
    const ScanOptions *options = &engine->run->options;
    ProbeRequest header = {.pid = process->pid, .sleep_is_stall = options->sleep_is_stall};
    AUTO(buffer_done) Buffer request = {0};
    buffer_append(&request, &header, sizeof(header));
    buffer_append(&request, targets, count * sizeof(*targets));
    JobOrder order = {.kind = &thread_probe_job,
                      /* A task that has run since is a new target. */
                      .target = hash_u64(hash_u64(HASH_SEED, targets->birth), targets->switches),
                      .last = last || process->lock_stuck,
                      .request = &request,
                      .on_part = on_thread_part,
                      .on_done = on_threads_done};
    submit(engine, &order, targets, count, !process->lock_stuck);
}

void proc_ask_stack_hashes(ProcEngine *engine, const ProbeTarget *targets, size_t count) {
    AUTO(buffer_done) Buffer request = {0};
    FOREACH(target, targets, count)
        buffer_append(&request, &(ThreadId){target->tid, target->pid}, sizeof(ThreadId));
    JobOrder order = {.kind = &stack_hashes_job, .target = 1, .request = &request, .on_reply = on_stack_hashes};
    submit(engine, &order, targets, count, true);
}

void proc_ask_kernel_statuses(ProcEngine *engine, ProcessKind kind, const ProbeTarget *targets, size_t count) {
    AUTO(buffer_done) Buffer request = {0};
    FOREACH(target, targets, count)
        buffer_append(&request, &target->tid, sizeof(target->tid));
    JobOrder order = {.kind = &kernel_status_job,
                      .target = kind,
                      .request = &request,
                      .on_part = on_kernel_part,
                      .on_done = on_kernel_done};
    submit(engine, &order, targets, count, true);
}
