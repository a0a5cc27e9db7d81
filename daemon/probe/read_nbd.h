/* The server of a network block device. */
#pragma once

#include "model/reading_request.h"

/* A process, an address, or the few that it may be. BLOCKS on the exec lock of any process, and as host/sockets.h
 * says. */
void read_nbd_server(int root_fd, const ReadingRequest *request, Reading *reading);
