/* The sampler's handle on a helper of the log pipeline: one request at a time, and a new process if the old one ends.
 * Nothing here blocks. */
#pragma once

#include "base/loop.h"
#include "helper/channel.h"
#include "helper/spawner.h"

/* Fill in the first part, and set `link.fd` to -1. */
typedef struct Worker {
    const char *name, *directory;
    ChildMain main;
    Spawner *spawner;
    sd_event *event;
    sd_event_io_handler_t on_ready; /* has to call worker_poll() */
    void *userdata;

    Link link;
    uint64_t child;
    sd_event_source *io;
    usec_t busy_since_mono; /* 0 with no request under way */
} Worker;

/* Kills the process. */
void worker_stop(Worker *worker);
/* Starts the process if there is none, and sends a request. Returns 0 or a negative errno. */
int worker_request(Worker *worker, const void *header, size_t size, const Buffer *batch);
/* Returns 1 with the reply, which lasts until the next call, 0 if there is none yet, or -ECHILD if the process ended
 * over a request. */
int worker_poll(Worker *worker, Cursor *ret_reply);
/* What to wait for on `link.fd`, for poll(). */
short worker_events(const Worker *worker);
