/* What aio_requests.bpf.c writes for each AIO context of a process. */
#pragma once

#include <linux/types.h>

struct aio_context_record {
    __u64 id; /* as io_getevents() takes it */
    __s64 requests;
};
