/* A wait for a child to end. */
#include <sys/wait.h>

#include "base/word_list.h"
#include "probe/sleep/sleep_readers.h"

/* The id of the one child that it waits for, in the caller's PID namespace, or 0 for any. */
static pid_t wanted_child(const ThreadCall *call) {
    if (streq(call->name, "waitid"))
        return call->args[0] == P_PID ? (pid_t)call->args[1] : 0;
    return startswith(call->name, "wait") ? MAX((pid_t)call->args[0], 0) : 0;
}

/* These wait for their jobs in sigsuspend(). A daemon waits there for any signal. */
static bool takes_signal_for_child(const HolderSearch *search, const ThreadCall *call) {
    ProcStatus status;
    return proc_read_status(search->root_fd, &status, "proc/%d/status", call->thread.pid) >= 0 &&
           name_in(status.comm, "sh *.sh ash dash ksh mksh zsh timeout");
}

void read_child_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep) {
    AUTO(thread_set_done) ThreadSet children = {0};
    const Processes *all = holder_search_processes(search);
    pid_t wanted = wanted_child(call);
    FOREACH(process, all->items, all->count) {
        if (process->ppid != call->thread.pid)
            continue;
        bool is_wanted = wanted && (process->pid == wanted || process->inner_pid == wanted);
        if (is_wanted)
            children.count = 0;
        thread_set_add(&children, (ThreadId){process->pid, process->pid});
        if (is_wanted)
            break;
    }
    bool awaits_signal = endswith(call->name, "suspend");
    if (children.count == 0 || (awaits_signal && !takes_signal_for_child(search, call)))
        return;
    sleep->cause = CAUSE_PROCESS_WAIT;
    holder_search_choose(search, &children, sleep);
    if (awaits_signal)
        sleep->certainty = CERTAINTY_LIKELY;
    if (!sleep->holder.tid)
        missing_assign(&sleep->no_holder, MISSING(GONE, "the child has gone"));
}
