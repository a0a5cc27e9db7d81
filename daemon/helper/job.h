/* A job as it runs in a helper of a pool. The sampler's side is in pool.h. */
#pragma once

#include "base/clock.h"
#include "helper/message.h"

typedef struct Job {
    Cursor request;
    int *fds; /* closed after the job, unless taken with TAKE_FD() */
    size_t fd_count;
    /* Sent with the result when the job returns, even if that is an error. A reply that does not fit in a message is
     * dropped, and the result becomes -EMSGSIZE. */
    Buffer reply;
    int channel;
} Job;

/* Define these as constants: the helper finds them at the same address. */
typedef struct JobKind {
    /* Runs in the helper, and returns 0 or a negative errno. Static variables last as long as the helper. */
    int (*run)(Job *job);
    usec_t timeout_us; /* from its start in the helper */
    /* If not 0, the job never sleeps when all is well, and is given up once its helper has slept this long in one go
     * while other jobs wait. This keeps hundreds of targets with a stuck lock from holding up the healthy ones. */
    usec_t max_sleep_us;
} JobKind;

/* For a job that streams its results: sends one part at once, so that it survives if the job gets stuck later. `part`
 * may be NULL. BLOCKS on the sampler. Returns 0 or a negative errno. */
int job_send_part(Job *job, const Buffer *part, const int *fds, size_t fd_count);

/* The main function of a pool's helper: runs the jobs that arrive on `fd` until the pool closes it. */
void job_serve(int fd);
