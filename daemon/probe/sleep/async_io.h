/* Asynchronous I/O that stays in flight. No thread blocks for it, so the search starts from the devices: those whose
 * requests stand still, and then the processes that have AIO or an io_uring at work on them. For probe helpers. */
#pragma once

#include "model/sleep.h"

/* A block device that has requests in flight, or is suspended. It goes to the sampler as bytes. */
typedef struct BusyDevice {
    char name[32];
    uint64_t reads, writes; /* completed */
    bool is_reading, is_writing, is_suspended;
} BusyDevice;

/* Appends each of them. BLOCKS on sysfs. */
void busy_devices_read(int root_fd, Buffer *out);
/* Pure. Whether requests that it had at the earlier reading are still there. */
bool busy_device_stands_still(const BusyDevice *before, const BusyDevice *now);

typedef struct AsyncQuestion {
    Strings devices;
    ThreadSet in_exec, memory_stuck; /* main threads of processes that would hang a reader; sorted */
    /* Without it, AIO counts as in flight in any process that has done direct I/O and has such a file on a device. */
    bool may_use_bpf;
} AsyncQuestion;

/* Appends a packed sleep for each thread that waits for requests to one of the devices. BLOCKS on the exec locks and
 * the mmap_locks of the processes. */
void async_sleeps_read(int root_fd, const AsyncQuestion *question, Buffer *out);

/* Pure. From the fdinfo of an io_uring: the requests that have not completed, and how many of those wait for a socket
 * or a pipe to be ready. Returns false if it does not tell. */
bool ring_count_requests(const char *fdinfo, unsigned *ret_open, unsigned *ret_polling);
