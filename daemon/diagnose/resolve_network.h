/* The edge from a filesystem to its server on another host, and what is the matter with that. Pure. */
#pragma once

#include "diagnose/resolution.h"

void resolve_network_server(Resolution *resolution);
