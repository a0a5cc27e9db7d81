/* The AIO requests that a process has in flight, by BPF. For probe helpers. */
#pragma once

#include "base/buffer.h"

/* Zeroed, it is ready. The program is loaded at the first count, which BLOCKS for a moment. */
typedef struct AioCounter {
    bool has_tried;
    struct aio_requests_bpf *skeleton;
} AioCounter;

void aio_counter_done(AioCounter *counter);
#define aio_counter_done_cleanup aio_counter_done

/* Replaces the content of `ret_contexts`. Returns 0, or a negative errno where they cannot be counted. */
int aio_counter_read(AioCounter *counter, pid_t pid, Buffer *ret_contexts);
/* Whether that context, or with 0 any, has a request in flight. */
bool aio_contexts_have_requests(const Buffer *contexts, uint64_t id);
