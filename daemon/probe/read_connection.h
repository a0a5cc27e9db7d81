/* The TCP connections of a network filesystem. */
#pragma once

#include "model/reading_request.h"

/* The address of the resource's server, and the sums over this host's connections to its service. BLOCKS on the lock of
 * the mount namespaces and as host/sockets.h says, and never on the server. */
void read_connection(int root_fd, const ReadingRequest *request, Reading *reading);
