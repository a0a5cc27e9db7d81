/* Readings of processes. Both BLOCK on the exec lock of those that they read. */
#pragma once

#include "base/proc_status.h"
#include "model/reading_request.h"

/* The state of the request's process, its tracer, and how much it has read and written. */
void read_process(int root_fd, const ReadingRequest *request, Reading *reading);
/* The processes that have a file open on the device that the request's first name is, or on one built on it, and the
 * I/O that each has done on any device. For ACTION_FILLED that is only what it wrote. Also BLOCKS on the lock of the
 * mount namespaces and on that of cgroups. */
void read_io_users(int root_fd, const ReadingRequest *request, Reading *reading);

/* How long ago the process started, or 0. BLOCKS on its exec lock. */
usec_t process_age(int root_fd, pid_t pid);
/* Adds a process as a dependency, with its unit or else its cgroup. */
Dependency *reading_add_user(int root_fd, Reading *reading, const ProcStatus *status);
