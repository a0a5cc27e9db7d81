#include "probe/sleep/aio_requests.h"

#include "probe/sleep/aio_context_record.h"

bool aio_contexts_have_requests(const Buffer *contexts, uint64_t id) {
    Cursor cursor = CURSOR(contexts->data, contexts->length);
    for (struct aio_context_record context; cursor_copy(&cursor, &context, sizeof(context));)
        if (context.requests > 0 && (!id || context.id == id))
            return true;
    return false;
}

#ifdef HAVE_BPF

#include <bpf/bpf.h>

#include "base/file.h"
#include "host/bpf_load.h"

#include "aio_requests.skel.h"

#define MAX_BYTES 32768

void aio_counter_done(AioCounter *counter) {
    aio_requests_bpf__destroy(counter->skeleton);
}

int aio_counter_read(AioCounter *counter, pid_t pid, Buffer *ret_contexts) {
    if (!TAKE_VALUE(counter->has_tried, true)) {
        bpf_load_begin();
        counter->skeleton = aio_requests_bpf__open_and_load();
    }
    if (!counter->skeleton)
        return -EOPNOTSUPP;
    AUTO(close) int link = bpf_task_iterator_link(counter->skeleton->progs.count_requests, 0, pid);
    AUTO(close) int fd = link < 0 ? -1 : bpf_iter_create(link);
    return fd < 0 ? -errno : MIN(read_fd(fd, MAX_BYTES, ret_contexts), 0);
}

#else

void aio_counter_done(AioCounter *counter) {
    (void)counter;
}

int aio_counter_read(AioCounter *counter, pid_t pid, Buffer *ret_contexts) {
    (void)counter, (void)pid, (void)ret_contexts;
    return -EOPNOTSUPP;
}

#endif
