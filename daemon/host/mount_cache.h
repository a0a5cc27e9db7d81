/* The mount tables that a probe helper has read. One serves every question that was asked before it was read, so that
 * a crowd of tasks costs one reading and no answer is out of date. */
#pragma once

#include "base/clock.h"
#include "host/mounts.h"

/* These BLOCK, unkillably, on the lock that all mount namespaces share. A table is empty if it could not be read, and
 * lasts until the next call of the same function. */

/* That of a task, with paths from the root of its namespace even in a chroot. `namespace` and `root` may be NULL. */
const MountTable *mount_cache_task(int root_fd, pid_t pid, pid_t tid, const char *namespace, const char *root,
                                   usec_t asked_mono);
/* That of the first process. */
const MountTable *mount_cache_host(int root_fd, usec_t asked_mono);
