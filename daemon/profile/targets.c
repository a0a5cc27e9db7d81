#include "profile/targets.h"

#include <signal.h>

#include "base/log.h"
#include "host/host_files.h"

int target_process_of(pid_t tid, const char *what, pid_t *ret) {
    AUTO(free) char *status = host_read(AT_FDCWD, "/proc/%d/status", tid);
    uint64_t pid;
    if (!status && errno != ENOENT && errno != ESRCH)
        return log_error_errno(errno, "cannot read %s %d", what, tid);
    if (!text_find_number(status, "Tgid:", &pid)) {
        log_error("no such %s: %d", what, tid);
        return -ESRCH;
    }
    *ret = (pid_t)pid;
    return 0;
}

bool target_lives(pid_t id, bool whole_process) {
    AUTO(free) char *status = host_read(AT_FDCWD, "/proc/%d/status", id);
    uint64_t threads;
    if (!text_find_number(status, "Threads:", &threads))
        return false;
    return (whole_process && threads > 1) || (!strstr(status, "\nState:\tZ") && !strstr(status, "\nState:\tX"));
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
