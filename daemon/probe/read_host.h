/* Readings of the host as a whole. */
#pragma once

#include "model/reading_request.h"

/* Load, pressure, memory and the version. Sleeps on no lock. */
void read_host(int root_fd, const ReadingRequest *request, Readings *out);
/* A reading that only says where to go on, and then the messages that bear on the incident. Sleeps on no lock. */
void read_kernel_log(int root_fd, const ReadingRequest *request, Readings *out);
