/* The /proc engine. The table knows every thread's state; helpers read the rest, for each wanted thread that has run
 * since it was last probed. A scan ends when they have answered, or at its deadline. Their jobs go on after that. */
#include "scan/proc_engine.h"

#include "base/loop.h"

#define SMALL_PROFILE_THREADS 32
#define MAX_GRACE_US (250 * MSEC)

static ScannedThread *finish_thread(ProcEngine *engine, const ProcThread *thread) {
    TrackedThread *tracked = thread->tracked;
    if (tracked->last_ran_us && !tracked->slept_mono)
        tracked->slept_mono =
            task_clocks_to_mono(engine->clocks, tracked->cpu, tracked->last_ran_us, thread->ran_after_mono);
    usec_t now = collector_sample(engine->run->collector)->time_mono;

    ScannedThread *scanned = &tracked->scanned;
    scanned->state = thread->state;
    scanned->sched.birth = thread->birth;
    scanned->sched.switches = thread->switches;
    scanned->blocked = is_blocked(engine, thread);
    scanned->sched.asleep_us = tracked->slept_mono ? usec_between(tracked->slept_mono, now) : 0;
    return scanned;
}

static void report_if_sleeper(ProcEngine *engine, const ProcProcess *process, const ProcThread *thread) {
    const SleeperOptions *span = &engine->run->options.sleepers;
    usec_t asleep_us = engine->table.time_mono - thread->changed_mono;
    if (process->kind == PROCESS_USER && asleep_us >= span->least_us && asleep_us < span->most_us)
        collector_add_sleeper(engine->run->collector, (ThreadId){thread->tid, process->pid}, thread->state, NULL);
}

/* A thread that is listed may get marked for what it waits for, so its task serves only once. */
static void add_thread(ProcEngine *engine, ProcThread *thread, bool wanted) {
    Collector *collector = engine->run->collector;
    ScannedThread *scanned = finish_thread(engine, thread);
    bool is_listed = collector_lists(collector, thread->tid);
    bool may_reuse = engine->run->options.reuses_tasks && !is_listed && thread->probed && thread->state != 'R';
    const Task *old = scanned->again;
    if (old && (!may_reuse || old->refs > 1 || task_is_blocked(old) != scanned->blocked))
        thread_drop_task(thread);

    Task *task = (wanted ? collector_add : is_listed ? collector_add_listed : collector_add_holder)(collector, scanned);
    task_unref(TAKE_VALUE(scanned->again, may_reuse ? task_ref(task) : NULL));
}

static void collect_thread(ProcEngine *engine, const ProcProcess *process, ProcThread *thread) {
    Sample *sample = collector_sample(engine->run->collector);
    if (thread->state && in_scope(engine, process)) {
        sample->threads++;
        sample->running += thread->state == 'R';
        sample->blocked += is_blocked(engine, thread);
        report_if_sleeper(engine, process, thread);
    }
    if (in_scope(engine, process))
        engine->run->unexamined += thread->state ? may_be_stalled(engine, thread) && !thread->probed : process->asking;
    if (!thread->tracked)
        return;

    bool wanted = is_wanted(engine, process, thread), holder = thread->is_holder && thread->state;
    thread->is_holder = false;
    if (wanted || holder)
        add_thread(engine, thread, wanted);
    else if (thread->state != 'D' && thread->state != 'R' && !thread->probing)
        thread_untrack(thread);
    else
        thread_drop_task(thread);
}

static void finish_scan(ProcEngine *engine) {
    FOREACH_PROCESS(process, &engine->table)
        FOREACH(thread, process->threads, process->thread_count)
            collect_thread(engine, process, thread);
    ScanRun *run = TAKE_PTR(engine->run);
    engine->table.waiting = collector_sample(run->collector)->blocked;
    timer_arm(engine->deadline, USEC_NEVER);
    run->finish(run);
}

void proc_finish_if_answered(void *userdata) {
    ProcEngine *engine = userdata;
    if (engine->run && engine->pending == 0 && !task_clocks_busy(engine->clocks))
        finish_scan(engine);
}

static int on_deadline(sd_event_source *source, uint64_t due, void *userdata) {
    (void)source, (void)due;
    finish_scan(userdata);
    return 0;
}

/* A profile has to tell a thread that waits for a CPU from one that sleeps, and with few threads it can afford to. */
static bool is_small_profile(const ProcEngine *engine, const ScanOptions *options) {
    const ProcProcess *process = options->all_states ? proc_table_find(&engine->table, options->pid) : NULL;
    return process && process->thread_count <= SMALL_PROFILE_THREADS;
}

static int proc_engine_scan(Backend *backend, ScanRun *run) {
    ProcEngine *engine = (ProcEngine *)backend;
    bool thorough = TAKE_VALUE(engine->frozen_set_hash, run->hints.frozen_set_hash) != run->hints.frozen_set_hash;
    int r = proc_table_refresh(&engine->table, run->options.pid, thorough || is_small_profile(engine, &run->options));
    if (r < 0)
        return r;

    engine->run = run;
    engine->running_probed = engine->holders = 0;
    /* A job can fail at once, and must not end the scan before the others are asked for. */
    engine->pending++;
    proc_plan_scan(engine);
    if (--engine->pending == 0) {
        finish_scan(engine);
        return 0;
    }
    /* The first look at a large machine can take longer than the scan was given. It still deserves its stacks. */
    usec_t now = clock_now(CLOCK_MONOTONIC), spent_us = now - collector_sample(run->collector)->time_mono;
    usec_t grace_mono = engine->table.generation == 1 ? now + MIN(spent_us, MAX_GRACE_US) : 0;
    timer_arm(engine->deadline, MAX(run->options.deadline_mono, grace_mono));
    return 0;
}

static void proc_engine_free(Backend *backend) {
    ProcEngine *engine = (ProcEngine *)backend;
    proc_table_done(&engine->table);
    stack_table_clear(&engine->stacks);
    task_clocks_free(engine->clocks);
    source_free(engine->deadline);
    free(engine);
}

int proc_engine_new(Pool *probes, Backend **ret) {
    ProcTable table;
    int r = proc_table_init(&table, spawner_pid(pool_spawner(probes)));
    if (r < 0)
        return r;
    ProcEngine *engine = NEW(ProcEngine);
    *engine = (ProcEngine){.backend = {.kind = ENGINE_PROC, .scan = proc_engine_scan, .free = proc_engine_free},
                           .probes = probes,
                           .table = table,
                           .clocks = task_clocks_new(probes, proc_finish_if_answered, engine),
                           .deadline = timer_new(pool_event(probes), on_deadline, engine)};
    *ret = &engine->backend;
    return 0;
}
