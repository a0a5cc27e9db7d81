/* The processes whose own locks look stuck, so that probes of them go last. Pure. */
#pragma once

#include "model/task.h"

typedef struct StuckLocks {
    pid_t *pids;
    size_t count;
} StuckLocks;

/* From classified tasks. */
StuckLocks stuck_locks_find(const TaskList *tasks);
bool stuck_locks_has(const StuckLocks *lock_stuck, pid_t pid);
void stuck_locks_done(StuckLocks *lock_stuck);
#define stuck_locks_done_cleanup stuck_locks_done
