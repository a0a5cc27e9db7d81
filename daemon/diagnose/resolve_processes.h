/* The edges to a process that serves a filesystem or a device, and what is the matter with that. Pure. */
#pragma once

#include "diagnose/resolution.h"

/* These lead on only where no more than one can be the server. */
void resolve_fuse_server(Resolution *resolution);
/* To a process, or to an address if the server is on another host. */
void resolve_nbd_server(Resolution *resolution);
