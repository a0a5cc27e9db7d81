/* A thread that sleeps on an io_uring with any request open counts as waiting for I/O in the kernel's statistics, even
 * if the request is only to read from an idle socket. */
#include "host/host_files.h"
#include "probe/sleep/async_io.h"
#include "probe/sleep/sleep_readers.h"

#define ENTER_NO_IOWAIT (1U << 7)
#define MAX_STAT_BYTES ((size_t)1 << 20)

void read_ring_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep) {
    AUTO(free) char *info = thread_call_fdinfo(call, (int)call->args[0]);
    AUTO(buffer_done) Buffer counters = {0};
    unsigned open = 0, polling = 0;
    bool is_counted = ring_count_requests(info, &open, &polling);
    uint64_t in_iowait = 0;
    if (call->args[3] & ENTER_NO_IOWAIT || (is_counted && open == 0) ||
        read_file_at(search->root_fd, "proc/stat", MAX_STAT_BYTES, &counters) < 0)
        return;
    if (text_find_number(buffer_string(&counters), "procs_blocked ", &in_iowait) && in_iowait > 0)
        sleep->cause = CAUSE_ASYNC_IO;
    sleep->certainty = is_counted && open <= polling ? CERTAINTY_MEASURED : CERTAINTY_LIKELY;
}
