/* A task's cgroup, and the systemd unit and the container that its path names. Pure. */
#pragma once

#include "model/task.h"

/* Sets the task's cgroups, unit, container and pod's uid from the text of /proc/TID/cgroup, under cgroup v1, v2 or
 * both. A container is spelled "docker:3f4e5d6c7b8a" or "lxc:web1". */
void cgroup_parse(const char *text, Task *task);
