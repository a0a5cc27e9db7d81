#include "helper/worker.h"

#include <poll.h>

void worker_stop(Worker *worker) {
    if (worker->link.fd >= 0)
        spawner_kill(worker->spawner, worker->child);
    worker->io = sd_event_source_disable_unref(worker->io);
    link_done(&worker->link);
    worker->busy_since_mono = 0;
}

static int start(Worker *worker) {
    Child child;
    int r = spawner_spawn(worker->spawner, worker->name, worker->main, false, &child);
    if (r < 0)
        return r;
    worker->link.fd = child.fd;
    worker->child = child.id;
    r = sd_event_add_io(worker->event, &worker->io, child.fd, EPOLLIN, worker->on_ready, worker->userdata);
    if (r < 0)
        worker_stop(worker);
    return MIN(r, 0);
}

short worker_events(const Worker *worker) {
    return worker->link.out.length > 0 ? POLLIN | POLLOUT : POLLIN;
}

/* A peer that is gone shows in the next receive. */
static void send_more(Worker *worker) {
    link_send(&worker->link);
    sd_event_source_set_io_events(worker->io, worker->link.out.length > 0 ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

int worker_request(Worker *worker, const void *header, size_t size, const Buffer *batch) {
    int r = worker->link.fd < 0 ? start(worker) : 0;
    if (r < 0)
        return r;
    buffer_append(&worker->link.out, header, size);
    buffer_pack_string(&worker->link.out, worker->directory);
    buffer_append(&worker->link.out, batch->data, batch->length);
    worker->busy_since_mono = clock_now(CLOCK_MONOTONIC);
    send_more(worker);
    return 0;
}

int worker_poll(Worker *worker, Cursor *ret_reply) {
    if (worker->link.fd < 0)
        return 0;
    send_more(worker);
    int r = link_receive(&worker->link);
    if (r == -EAGAIN)
        return 0;
    bool was_busy = TAKE_VALUE(worker->busy_since_mono, 0) > 0;
    if (r < 0) {
        worker_stop(worker);
        return was_busy ? -ECHILD : 0;
    }
    *ret_reply = CURSOR(worker->link.in.data, worker->link.in.length);
    return 1;
}
