/* Symbolic links along a task's path, read without asking a filesystem that may hang. */
#pragma once

#include "probe/resource_query.h"

typedef struct CachedLinks {
    int root_fd;
    const ResourceQuery *query;
    const MountTable *table;
    const char *root; /* the task's root directory */
} CachedLinks;

/* For PathWalk.read_link, with a CachedLinks. It looks only into local filesystems, and there only at what the kernel
 * holds in its cache of names. Before Linux 5.12, which cannot limit a lookup so, it looks only if the task waits for a
 * server. BLOCKS on the task's exec lock. */
char *cached_link_read(const Mount *mount, const char *path, void *userdata);
