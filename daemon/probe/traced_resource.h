/* Makes a resource of what the trace read of a wait, which needs nothing of the task: that may be gone. */
#pragma once

#include "helper/pool.h"
#include "model/wakeup.h"

/* Sets the resource of the wait's task, or its mark, through a probe helper. Never blocks. `done` is called once,
 * possibly before this returns, and the task is referenced until then. */
void traced_resource_fetch(Pool *probes, const TracedWait *wait, TaskDone done, void *userdata);
