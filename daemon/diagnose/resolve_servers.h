/* The edges from a filesystem to whoever serves it. Pure. */
#pragma once

#include "diagnose/resolution.h"

void resolve_network_server(Resolution *resolution);
/* To the process, where only one can be it. One that is stopped is at fault. */
void resolve_fuse_server(Resolution *resolution);
