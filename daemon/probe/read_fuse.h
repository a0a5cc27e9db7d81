/* Readings of the FUSE mount that is the request's resource. Both BLOCK on the lock of the mount namespaces, and never
 * on the server. */
#pragma once

#include "model/reading_request.h"

/* The requests that wait. */
void read_fuse(int root_fd, const ReadingRequest *request, Reading *reading);
/* The process that serves it, or the few that may. Also BLOCKS on the exec lock of any process, and on the mmap_lock of
 * any FUSE server. */
void read_fuse_server(int root_fd, const ReadingRequest *request, Reading *reading);
