/* One look at the machine, with all that can be read in a short time. */
#pragma once

#include "probe/session.h"

/* BLOCKS for `patience_us` at most, or a quarter more after a slow scan. Scans, and fills in the tasks' details, the
 * stacks of those on a CPU and, if the settings say so, user stacks. Cancels the session's probes. The caller frees
 * `ret->tasks`. Logs its error. */
int snapshot_take(Session *session, const CaptureSettings *settings, pid_t pid, usec_t patience_us, Sample *ret);
