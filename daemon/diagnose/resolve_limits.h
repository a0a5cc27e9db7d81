/* The edges to a cgroup whose limit holds work back. A limit that is merely set leads nowhere. Pure. */
#pragma once

#include "diagnose/resolution.h"

/* From a device to each cgroup that has work for it and gets no more than its limit. */
void resolve_io_limits(Resolution *resolution);
/* From a task to its cgroup or an ancestor, or else to the host's memory if it waits for some. */
void resolve_memory(Resolution *resolution);

/* Whether the task is in the cgroup of a node with such a limit, or below it. */
bool task_is_under_limit(const Task *task, const Node *cgroup);
