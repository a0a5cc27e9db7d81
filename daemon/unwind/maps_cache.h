/* The mappings of processes that may be gone when their addresses are named. The oldest go at a bound. Nothing here
 * blocks. */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"

/* `Remembered remembered = {0}` is empty and ready. */
typedef struct Remembered {
    struct RememberedProcess *processes;
    size_t bytes;
} Remembered;

void remembered_put(Remembered *remembered, pid_t pid, int snapshot_fd);
/* Returns a new snapshot without threads, -ENOENT, or another negative errno. */
int remembered_get(const Remembered *remembered, pid_t pid);
void remembered_done(Remembered *remembered);
