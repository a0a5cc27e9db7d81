/* The limits of cgroups, of version 2 or 1. These BLOCK on the lock of the mount namespaces and on those of cgroups. */
#pragma once

#include "model/reading_request.h"

/* Every cgroup that has a limit on the device. */
void read_io_limits(int root_fd, const ReadingRequest *request, Reading *reading);
/* Of the cgroup with this path alone. The reading is empty without a memory controller. */
void read_memory_limit(int root_fd, const ReadingRequest *request, Reading *reading);
