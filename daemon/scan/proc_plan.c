/* Which threads the /proc engine probes in a scan, and in what order. */
#include "scan/proc_engine.h"

#define JOB_TARGETS 64
#define MAX_USUAL_STACKS 2048 /* in one job, which has to be done within its timeout */
#define NAME_BITS 4096

/* Returns false if it is gone, or in the sample already. */
static bool include_thread(ProcEngine *engine, ProcProcess *process, pid_t tid) {
    ProcThread *thread = process ? process_find_thread(process, tid) : NULL;
    if (!thread || thread->is_holder || is_wanted(engine, process, thread) ||
        !proc_table_track(&engine->table, process, thread, NULL))
        return false;
    thread->is_holder = true;
    return true;
}

void proc_plan_holder(ProcEngine *engine, pid_t pid) {
    if (!engine->run || !engine->run->options.holders || engine->holders >= MAX_CHILD_TASKS)
        return;
    ProcProcess *process = proc_table_include(&engine->table, pid);
    if (!include_thread(engine, process, pid))
        return;
    engine->holders++;
    proc_plan_process(engine, process, false);
}

static bool is_newly_blocked(const ProcEngine *engine, const ProcThread *thread) {
    return thread->state == 'D' && thread->tracked && thread->changed_mono == engine->table.time_mono;
}

static bool needs_probe(ProcEngine *engine, ProcProcess *process, ProcThread *thread, bool *ret_if_stalled) {
    if (thread->probed || thread->probing || (is_newly_blocked(engine, thread) && thread->tracked->scanned.stack))
        return false;
    *ret_if_stalled = !thread->is_holder && !is_wanted(engine, process, thread);
    if (*ret_if_stalled)
        return in_scope(engine, process) && may_be_stalled(engine, thread);
    if (thread->state == 'R' && !engine->run->options.all_states && engine->running_probed++ >= MAX_RUNNING_TASKS)
        return false;
    proc_table_track(&engine->table, process, thread, NULL);
    return thread->state != 0;
}

static ProbeTarget target_of(const ProcProcess *process, const ProcThread *thread, bool if_stalled) {
    return (ProbeTarget){process->pid, thread->tid, thread->state, if_stalled, thread->birth, thread->switches};
}

void proc_plan_process(ProcEngine *engine, ProcProcess *process, bool last) {
    ProbeTarget targets[JOB_TARGETS];
    size_t count = 0;
    FOREACH(thread, process->threads, process->thread_count) {
        bool if_stalled;
        if (needs_probe(engine, process, thread, &if_stalled)) {
            thread->probing = true;
            targets[count++] = target_of(process, thread, if_stalled);
        } else if (thread->tracked && thread->tracked->scanned.blocked_by.tid &&
                   (thread->is_holder || is_wanted(engine, process, thread))) {
            proc_plan_holder(engine, thread->tracked->scanned.blocked_by.tid);
        }
        if (count == JOB_TARGETS)
            proc_ask_threads(engine, process, targets, TAKE_VALUE(count, 0), last);
    }
    if (count > 0)
        proc_ask_threads(engine, process, targets, count, last);
}

static bool may_have_usual_stack(const ProcEngine *engine, const ProcProcess *process, const ProcThread *thread) {
    const ScanOptions *options = &engine->run->options;
    return is_newly_blocked(engine, thread) && !thread->probing && !thread->is_holder &&
           is_wanted(engine, process, thread) && options->usual_stack(thread->tid, options->userdata);
}

/* Slow tasks are in a new wait at every scan, and mostly in the same place. */
static void check_usual_stacks(ProcEngine *engine) {
    AUTO(free) ProbeTarget *targets = NULL;
    size_t count = 0;
    FOREACH_PROCESS(process, &engine->table)
        FOREACH(thread, process->threads, process->changed_in == engine->table.generation ? process->thread_count : 0) {
            if (count == MAX_USUAL_STACKS || !may_have_usual_stack(engine, process, thread))
                continue;
            thread->probing = true;
            *ARRAY_PUSH(targets, count) = target_of(process, thread, false);
        }
    if (count > 0)
        proc_ask_stack_hashes(engine, targets, count);
}

static void ask_kernel_statuses(ProcEngine *engine, ProcessKind kind) {
    ProbeTarget targets[JOB_TARGETS];
    size_t count = 0;
    FOREACH_PROCESS(process, &engine->table) {
        if (process->kind == kind && process->wants_status && !process->asking && in_scope(engine, process)) {
            process->asking = true;
            targets[count++] = (ProbeTarget){.tid = process->pid};
        }
        if (count == JOB_TARGETS)
            proc_ask_kernel_statuses(engine, kind, targets, TAKE_VALUE(count, 0));
    }
    if (count > 0)
        proc_ask_kernel_statuses(engine, kind, targets, count);
}

typedef enum Turn {
    TURN_FIRST,  /* the first of its name to be blocked or running */
    TURN_REPEAT, /* one of a crowd: if hundreds hang in exec, this is where they are */
    TURN_SLEEPER,
    TURN_LOCK_STUCK,
    TURN_COUNT,
} Turn;

static Turn turn_of(const ProcProcess *process, uint8_t names_met[NAME_BITS / 8]) {
    if (process->lock_stuck)
        return TURN_LOCK_STUCK;
    FOREACH(thread, process->threads, process->thread_count)
        if (thread->tracked && !thread->probed) {
            uint64_t bit = hash_string(HASH_SEED, thread->tracked->scanned.comm) % NAME_BITS;
            bool met = names_met[bit / 8] >> bit % 8 & 1;
            names_met[bit / 8] |= 1 << bit % 8;
            return met ? TURN_REPEAT : TURN_FIRST;
        }
    return TURN_SLEEPER;
}

/* A process's threads mostly have neighbouring ids, and so share a job. */
static void include_listed(ProcEngine *engine, const ThreadSet *listed) {
    FOREACH(id, listed->items, listed->count) {
        ProcProcess *process = proc_table_include(&engine->table, id->pid);
        /* Its main thread has ended. It is no kernel thread, as that has no others. */
        if (process && process->kind == PROCESS_UNSURE && id->tid != id->pid)
            proc_table_take_kernel_status(&engine->table, process, &(ProcStatus){0}, 0);
        include_thread(engine, process, id->tid);
        if (process && (id + 1 == id_end || id[1].pid != id->pid))
            proc_plan_process(engine, process, false);
    }
}

void proc_plan_scan(ProcEngine *engine) {
    if (engine->run->options.listed)
        include_listed(engine, engine->run->options.listed);
    if (engine->run->options.usual_stack)
        check_usual_stacks(engine);
    ask_kernel_statuses(engine, PROCESS_KERNEL);
    ask_kernel_statuses(engine, PROCESS_UNSURE);
    ask_kernel_statuses(engine, PROCESS_WORKER);

    uint8_t names_met[NAME_BITS / 8] = {0};
    FOREACH_PROCESS(process, &engine->table)
        process->turn = turn_of(process, names_met);
    for (Turn turn = 0; turn < TURN_COUNT; turn++)
        FOREACH_PROCESS(process, &engine->table)
            if (process->turn == turn && in_scope(engine, process))
                proc_plan_process(engine, process, turn != TURN_FIRST);
}
