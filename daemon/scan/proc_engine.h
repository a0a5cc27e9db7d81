/* What the parts of the /proc engine share: proc_plan.c chooses the threads to probe, proc_jobs.c asks the helpers and
 * takes their answers, and proc_engine.c makes the sample. */
#pragma once

#include "model/stack_table.h"
#include "scan/backend.h"
#include "scan/proc_probe.h"
#include "scan/proc_table.h"
#include "scan/task_clock.h"

typedef struct ProcEngine {
    Backend backend;
    Pool *probes;
    ProcTable table;
    StackTable stacks;
    TaskClocks *clocks;
    sd_event_source *deadline;
    uint64_t frozen_set_hash;
    unsigned pending; /* jobs that a scan waits for: all but new tries at a process whose lock is stuck */

    /* During a scan. */
    ScanRun *run;
    unsigned running_probed, holders;
} ProcEngine;

static inline bool in_scope(const ProcEngine *engine, const ProcProcess *process) {
    pid_t pid = engine->run->options.pid;
    return process->generation == engine->table.generation && (!pid || process->pid == pid);
}

static inline bool may_be_stalled(const ProcEngine *engine, const ProcThread *thread) {
    return engine->run->hints.open && state_is_sleep(thread->state) && !thread->ordinary;
}

static inline bool is_blocked(const ProcEngine *engine, const ProcThread *thread) {
    return thread->state == 'D' || (may_be_stalled(engine, thread) && thread->tracked &&
                                    collector_is_stall(engine->run->collector, thread->tracked->scanned.stack));
}

static inline bool is_wanted(const ProcEngine *engine, const ProcProcess *process, const ProcThread *thread) {
    return thread->state && in_scope(engine, process) &&
           collector_wants(engine->run->collector, thread->state, is_blocked(engine, thread));
}

void proc_finish_if_answered(void *engine);

void proc_plan_scan(ProcEngine *engine);
/* Starts the probes that the process's threads need, and includes the holders of those that need none. */
void proc_plan_process(ProcEngine *engine, ProcProcess *process, bool last);
/* Puts a process that a thread waits for into the sample, if a scan is running and has room for it. */
void proc_plan_holder(ProcEngine *engine, pid_t pid);

/* Each submits one job. Its answers go into the table, during this scan or after it. */
void proc_ask_threads(ProcEngine *engine, ProcProcess *process, const ProbeTarget *targets, size_t count, bool last);
void proc_ask_stack_hashes(ProcEngine *engine, const ProbeTarget *targets, size_t count);
void proc_ask_kernel_statuses(ProcEngine *engine, ProcessKind kind, const ProbeTarget *targets, size_t count);
