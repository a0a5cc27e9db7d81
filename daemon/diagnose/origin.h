/* What the resolvers need to know of the tasks of a stall, to judge the layers below it. Pure. */
#pragma once

#include "model/reading.h"

/* It borrows from the stall's tasks. */
typedef struct Origin {
    Task *task; /* the stall's deepest */
    const Resource *resource;
    pid_t witness;    /* a process that has the resource in its mount namespace, or 0 */
    TaskList company; /* the blocked tasks that wait for no other */
    usec_t after_us;
    usec_t waited_us; /* the longest unbroken wait; 0 if there are only slow tasks */
    /* The longest that one of the company has slept on what is, to all appearances, a single request. A wait for a
     * whole heap of work is explained by any progress. This one is not. */
    usec_t request_us;
} Origin;

void origin_done(Origin *origin);
#define origin_done_cleanup origin_done

/* Whether requests that take as long as those of the reading account for so long a wait, or for the origin's. */
bool latency_explains(const Reading *reading, usec_t wait_us);
bool origin_fits_latency(const Origin *origin, const Reading *reading);

/* Whether it waits for many writes at once, as a sync or a commit does. */
bool task_awaits_heap(const Task *task);
/* Whether it waits for all that anybody has written. */
bool task_syncs_everything(const Task *task);
