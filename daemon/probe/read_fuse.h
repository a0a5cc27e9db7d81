/* Readings of a FUSE mount. Both BLOCK on the lock of the mount namespaces, and never on the server. */
#pragma once

#include "diagnose/evidence_round.h"

/* The requests that wait. */
void read_fuse(int root_fd, const ReadingRequest *request, Readings *out);
/* The process that serves it, or the few that may. Also BLOCKS on the exec lock of any process. */
void read_fuse_server(int root_fd, const ReadingRequest *request, Readings *out);
