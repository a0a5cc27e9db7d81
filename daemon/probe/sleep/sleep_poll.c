/* poll() and select() are mostly an event loop's wait for work. But they are also how a program waits with a timeout to
 * write, for a server's reply, or for the output of its child. */
#include <poll.h>

#include "probe/sleep/sleep_readers.h"

/* A child has two outputs, and may have an input. */
#define MAX_POLLED 3

static bool is_child(const HolderSearch *search, const Sleep *sleep) {
    ProcStatus status;
    return sleep->holder.pid && proc_read_status(search->root_fd, &status, "proc/%d/status", sleep->holder.pid) >= 0 &&
           status.ppid == sleep->thread.pid;
}

static bool is_worth_telling(const HolderSearch *search, const Sleep *sleep, size_t count) {
    if (sleep->cause == CAUSE_UNKNOWN || sleep->need == NEED_NOTHING)
        return false;
    if (sleep->cause == CAUSE_PIPE && is_child(search, sleep))
        return true;
    return count == 1 && (sleep->cause == CAUSE_SOCKET || sleep->need == NEED_TO_GO_ON);
}

/* All descriptors have to lead to the same task. */
static void follow_polled(HolderSearch *search, const ThreadCall *call, const struct pollfd *polled, size_t count,
                          Sleep *sleep) {
    AUTO(sleep_done) Sleep found = {0};
    FOREACH(one, polled, count) {
        pid_t holder = found.holder.tid;
        sleep_done(&found);
        found = (Sleep){.thread = sleep->thread, .switches = sleep->switches};
        follow_descriptor(search, call, one->fd, one->events & POLLOUT ? NEED_TO_GO_ON : NEED_DATA, &found);
        if (!is_worth_telling(search, &found, count) || (holder && found.holder.tid != holder))
            return;
    }
    found.need = NEED_NOTHING;
    found.is_untimed = false;
    found.polls = true;
    if (count > 0)
        *sleep = TAKE_VALUE(found, (Sleep){0});
}

void read_poll_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep) {
    AUTO(target_memory_close) TargetMemory memory = TARGET_MEMORY_CLOSED;
    struct pollfd polled[MAX_POLLED];
    size_t count = (uint32_t)call->args[1];
    if (count > 0 && count <= MAX_POLLED && !is_missing(holder_search_open_memory(search, call, &memory)) &&
        target_memory_read(&memory, call->args[0], polled, count * sizeof(*polled)) >= 0)
        follow_polled(search, call, polled, count, sleep);
}

void read_select_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep) {
    AUTO(target_memory_close) TargetMemory memory = TARGET_MEMORY_CLOSED;
    struct pollfd polled[MAX_POLLED];
    size_t count = 0, limit = (uint32_t)call->args[0];
    if (limit == 0 || limit > FD_SETSIZE || is_missing(holder_search_open_memory(search, call, &memory)))
        return;
    for (int writes = false; writes <= true; writes++) {
        uint8_t bits[FD_SETSIZE / 8] = {0};
        if (call->args[1 + writes] && target_memory_read(&memory, call->args[1 + writes], bits, (limit + 7) / 8) < 0)
            return;
        for (size_t fd = 0; fd < limit; fd++) {
            if (!(bits[fd / 8] >> fd % 8 & 1))
                continue;
            if (count == MAX_POLLED)
                return;
            polled[count++] = (struct pollfd){(int)fd, writes ? POLLOUT : POLLIN, 0};
        }
    }
    follow_polled(search, call, polled, count, sleep);
}
