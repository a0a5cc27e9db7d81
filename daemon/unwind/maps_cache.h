/* The mappings of processes that may be gone when their addresses are named. The oldest go at a bound. Nothing here
 * blocks. */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"

/* `MapsCache cache = {0}` is empty and ready. */
typedef struct MapsCache {
    struct CachedMaps *processes;
    size_t bytes;
} MapsCache;

void maps_cache_put(MapsCache *maps_cache, pid_t pid, int copy_fd);
/* Returns a new stack copy without threads, -ENOENT, or another negative errno. */
int maps_cache_get(const MapsCache *maps_cache, pid_t pid);
void maps_cache_done(MapsCache *maps_cache);
