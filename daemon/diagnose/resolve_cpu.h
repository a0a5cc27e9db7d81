/* From a starved task to what keeps it from a CPU: its cgroup's quota, or else the load. Pure. */
#pragma once

#include "diagnose/resolution.h"

void resolve_cpu(Resolution *resolution);
/* The units that use the CPUs of the stall's deepest task, or NULL. */
const Reading *resolution_ask_cpu_users(Resolution *resolution);
