#include "profile/targets.h"

#include <fcntl.h>
#include <signal.h>

#include "base/log.h"
#include "base/proc_status.h"

int target_process_of(pid_t tid, const char *what, pid_t *ret) {
    ProcStatus status;
    int r = proc_read_status(AT_FDCWD, &status, "/proc/%d/status", tid);
    if (r == -ENOENT || r == -ESRCH) {
        log_error("no such %s: %d", what, tid);
        return -ESRCH;
    }
    if (r < 0)
        return log_error_errno(r, "cannot read %s %d", what, tid);
    *ret = status.pid;
    return 0;
}

bool target_lives(pid_t id, bool whole_process) {
    ProcStatus status;
    if (proc_read_status(AT_FDCWD, &status, "/proc/%d/status", id) < 0)
        return false;
    /* A leader that has exited stays a zombie for as long as its other threads run. */
    if (whole_process && status.threads > 1)
        return true;
    return status.state != 'Z' && status.state != 'X';
}

int watch_interrupts(sd_event *event, sd_event_signal_handler_t handler, void *userdata) {
    static const int numbers[] = {SIGINT, SIGTERM};
    FOREACH(number, numbers, ELEMENTS(numbers)) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, *number);
        sigprocmask(SIG_BLOCK, &set, NULL);
        int r = sd_event_add_signal(event, NULL, *number, handler, userdata);
        if (r < 0)
            return r;
    }
    return 0;
}
