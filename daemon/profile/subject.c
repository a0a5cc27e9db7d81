#include "profile/subject.h"

#include "base/log.h"
#include "commands/options.h"
#include "profile/targets.h"

#define SCAN_US (3 * SEC)

int take_bare_pid(int argc, char **argv, pid_t *pid, pid_t tid) {
    if (optind < argc && !*pid && parse_pid(argv[optind++], pid) < 0)
        return usage_error(argv[0], "'%s' is not a process id", argv[optind - 1]);
    if (optind < argc)
        return usage_error(argv[0], "one process at a time: '%s' is one argument too many", argv[optind]);
    return *pid || tid ? -1 : usage_error(argv[0], "a process id is needed");
}

int subject_find(Subject *subject, pid_t pid, pid_t tid) {
    int r = pid ? target_process_of(pid, "process", &subject->pid) : 0;
    subject->tid = tid ?: pid != subject->pid ? pid : 0;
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
    /* Users may look at their own processes, and need not hear that BPF is for root. */
    int r = session_open(&subject->session, engine == ENGINE_AUTO && geteuid() != 0 ? ENGINE_PROC : engine, false);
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
