#include "unwind/maps_cache.h"

#include <uthash.h>

#include "unwind/stack_copy.h"

#define MAX_BYTES ((size_t)64 << 20)

typedef struct CachedMaps {
    pid_t pid;
    char *maps;
    UT_hash_handle hh;
} CachedMaps;

static CachedMaps *find(const MapsCache *maps_cache, pid_t pid) {
    CachedMaps *process;
    HASH_FIND(hh, maps_cache->processes, &pid, sizeof(pid), process);
    return process;
}

static void forget(MapsCache *maps_cache, CachedMaps *process) {
    HASH_DEL(maps_cache->processes, process);
    maps_cache->bytes -= sizeof(*process) + strlen(process->maps);
    free(process->maps);
    free(process);
}

static void shrink(MapsCache *maps_cache, size_t bytes) {
    CachedMaps *process, *next;
    HASH_ITER(hh, maps_cache->processes, process, next) {
        if (maps_cache->bytes <= bytes)
            break;
        forget(maps_cache, process);
    }
}

void maps_cache_put(MapsCache *maps_cache, pid_t pid, int copy_fd) {
    AUTO(stack_copy_done) StackCopy copy = {0};
    if (stack_copy_open(copy_fd, &copy) < 0)
        return;
    CachedMaps *process = find(maps_cache, pid);
    if (process)
        forget(maps_cache, process);
    shrink(maps_cache, MAX_BYTES);

    process = NEW(CachedMaps);
    *process = (CachedMaps){.pid = pid, .maps = xstrdup(copy.maps)};
    HASH_ADD(hh, maps_cache->processes, pid, sizeof(pid), process);
    maps_cache->bytes += sizeof(*process) + strlen(process->maps);
}

int maps_cache_get(const MapsCache *maps_cache, pid_t pid) {
    const CachedMaps *process = find(maps_cache, pid);
    if (!process)
        return -ENOENT;
    AUTO(buffer_done) Buffer content = {0};
    stack_copy_put_mappings(&content, process->maps);
    return stack_copy_seal(&content);
}

void maps_cache_done(MapsCache *maps_cache) {
    shrink(maps_cache, 0);
}
