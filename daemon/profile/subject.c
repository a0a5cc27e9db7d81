#include "profile/subject.h"

#include "base/log.h"
#include "profile/targets.h"

#define SCAN_US (3 * SEC)

int subject_find(Subject *subject, pid_t pid, pid_t tid) {
    int r = pid ? target_process_of(pid, "process", &subject->pid) : 0;
    bool pid_names_thread = pid != subject->pid;
    subject->tid = !tid && pid_names_thread ? pid : tid;
    if (r < 0 || !tid)
        return r;

    pid_t owner = 0;
    r = target_process_of(tid, "thread", &owner);
    if (r == 0 && pid && owner != subject->pid) {
        log_error("process %d has no thread %d", pid, tid);
        return -ESRCH;
    }
    subject->pid = owner;
    return r;
}

int subject_open(Subject *subject, EngineKind engine, UnwindOptions options) {
    /* BPF needs root. Other users can still look at their own processes, so they get /proc without a notice. */
    if (engine == ENGINE_AUTO && geteuid() != 0)
        engine = ENGINE_PROC;
    int r = session_open(&subject->session, engine, false);
    if (r < 0)
        return r;
    options.follow = subject->session.symbols;
    subject->unwinder = unwinder_new(subject->session.probes, &options);
    return 0;
}

void subject_close(Subject *subject) {
    if (subject->session.probes)
        pool_cancel(subject->session.probes);
    unwinder_free(TAKE_PTR(subject->unwinder));
    session_close(&subject->session);
}

ScanOptions subject_scan_options(const Subject *subject) {
    return (ScanOptions){
        .all_states = true, .pid = subject->pid, .deadline_mono = clock_now(CLOCK_MONOTONIC) + SCAN_US};
}

bool subject_includes(const Subject *subject, const Task *task) {
    return task->pid == subject->pid && (!subject->tid || task->tid == subject->tid);
}
