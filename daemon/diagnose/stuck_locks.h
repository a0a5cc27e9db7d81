/* The processes whose own locks look stuck, so that probes of them go last. Pure. */
#pragma once

#include "model/thread_set.h"

typedef struct StuckLocks {
    pid_t *pids;
    size_t count;
} StuckLocks;

/* From classified tasks. */
StuckLocks stuck_locks_find(const TaskList *tasks);
bool stuck_locks_has(const StuckLocks *lock_stuck, pid_t pid);
void stuck_locks_done(StuckLocks *lock_stuck);
#define stuck_locks_done_cleanup stuck_locks_done

/* The main threads of the processes that a search through all of them has to leave alone, as it would hang on their
 * exec lock or their mmap_lock. Sorted. */
void stuck_locks_for_readers(const TaskList *tasks, ThreadSet *ret_in_exec, ThreadSet *ret_memory_stuck);
