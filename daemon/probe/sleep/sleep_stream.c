/* Calls that read or write a descriptor, and the other end of a pipe. */
#include <signal.h>

#include "host/host_files.h"
#include "probe/sleep/sleep_readers.h"

/* A named pipe has no mark of its own in /proc. */
#define PIPE_FRAMES \
    "pipe_read pipe_write anon_pipe_* fifo_pipe_* pipe_wait* ipipe_prep opipe_prep splice_from_pipe_next"
#define OUTPUT_FRAMES "pipe_wait_writable opipe_prep wait_for_space *_sendmsg* sock_alloc_send* sk_stream_wait_memory"

static bool is_other_end(const HolderSearch *search, const OpenFile *file, const char *target, bool writes) {
    AUTO(free) char *info = host_read(search->root_fd, "proc/%d/fdinfo/%d", file->reader, file->fd);
    AUTO(free)
    char *path = *target == '/' ? host_read_link(search->root_fd, "proc/%d/fd/%d", file->reader, file->fd) : NULL;
    int mode = fdinfo_access_mode(info);
    return (mode == O_RDWR || mode == (writes ? O_RDONLY : O_WRONLY)) && streq(path ?: target, target);
}

static bool catches_alarm(const ThreadCall *call) {
    AUTO(free) char *status = host_read(call->root_fd, "proc/%d/task/%d/status", call->thread.pid, call->thread.tid);
    AUTO(free) char *timers = host_read(call->root_fd, "proc/%d/timers", call->thread.pid);
    const char *caught = status ? strstr(status, "\nSigCgt:") : NULL;
    return !caught || strtoull(caught + strlen("\nSigCgt:"), NULL, 16) >> (SIGALRM - 1) & 1 || (timers && *timers);
}

static void follow_pipe(HolderSearch *search, const char *target, Sleep *sleep) {
    bool writes = sleep->need == NEED_TO_GO_ON, has_both_ends = false;
    AUTO(thread_set_done) ThreadSet others = {0};
    OpenFiles files = holder_search_files(search, target);
    FOREACH(file, files.items, files.count) {
        if (!is_other_end(search, file, target, writes))
            continue;
        if (file->pid == sleep->thread.pid)
            has_both_ends = true;
        else
            thread_set_add(&others, (ThreadId){file->pid, file->pid});
    }
    /* A thread that reads its own process's pipe waits for a word from a signal handler or another thread. */
    if (has_both_ends && others.count == 0 && !writes)
        return;
    if (has_both_ends && others.count == 0)
        thread_set_add(&others, (ThreadId){sleep->thread.pid, sleep->thread.pid});

    sleep->cause = CAUSE_PIPE;
    string_replace(&sleep->resource.path, target);
    holder_search_choose(search, &others, sleep);
    ProcStatus own;
    bool may_serve_itself =
        has_both_ends &&
        (proc_read_status(search->root_fd, &own, "proc/%d/status", sleep->thread.pid) < 0 || own.threads > 1);
    /* Anybody may come and open a named pipe. */
    if (may_serve_itself || *target == '/' || search->is_partial)
        sleep->certainty = CERTAINTY_LIKELY;
    /* Those who share both ends take turns, as the jobs of make do with its tokens. */
    if (has_both_ends && !writes)
        sleep->need = NEED_NOTHING;
    if (!sleep->holder.tid)
        missing_assign(&sleep->no_holder, holder_search_failure(search));
}

void follow_descriptor(HolderSearch *search, const ThreadCall *call, int fd, SleepNeed need, Sleep *sleep) {
    AUTO(free) char *target = thread_call_target(call, fd);
    if (!target)
        return;
    const char *socket = startswith(target, "socket:[");
    sleep->need = need;
    if (socket)
        follow_socket(search, call, strtoull(socket, NULL, 10), sleep);
    else if (startswith(target, "pipe:[") ||
             (*target == '/' && !startswith(target, "/dev/") && thread_call_is_in(call, PIPE_FRAMES)))
        follow_pipe(search, target, sleep);
    /* A socket's own timeout does not show. */
    sleep->is_untimed = sleep->cause == CAUSE_PIPE && sleep->need == NEED_DATA && !catches_alarm(call);
}

void read_input_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep) {
    follow_descriptor(search, call, (int)call->args[0], NEED_DATA, sleep);
}

void read_output_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep) {
    follow_descriptor(search, call, (int)call->args[0], NEED_TO_GO_ON, sleep);
}

void read_splice_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep) {
    if (thread_call_is_in(call, OUTPUT_FRAMES))
        follow_descriptor(search, call, (int)call->args[streq(call->name, "tee") ? 1 : 2], NEED_TO_GO_ON, sleep);
    else
        read_input_sleep(search, call, sleep);
}
