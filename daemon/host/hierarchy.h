/* The files of one cgroup controller, in version 1 or 2. For probe helpers: these BLOCK on the locks of cgroups and of
 * the mount namespaces. */
#pragma once

#include "base/text.h"

typedef struct Hierarchy {
    int root_fd;
    char *mount; /* NULL if the controller is not there; the caller frees it */
    unsigned version;
} Hierarchy;

Hierarchy hierarchy_find(int root_fd, const char *controller_v1);
/* These give a new string, or NULL. */
char *hierarchy_read(const Hierarchy *hierarchy, const char *cgroup, const char *file);
/* A task's cgroup in it, from the text of /proc/TID/cgroup, which may be NULL. */
char *hierarchy_cgroup_of(const Hierarchy *hierarchy, const char *controller_v1, const char *text);
