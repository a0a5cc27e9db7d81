#include "diagnose/stuck_locks.h"

static bool lock_looks_stuck(const Task *task) {
    /* Without BPF, a task that hangs inside exec shows as one whose stack cannot be read. */
    return task->sched.memory_locked_up ||
           (task_is_blocked(task) && (task->cause == CAUSE_MMAP_LOCK || !task->kernel_stack ||
                                      (task->syscall && startswith(task->syscall, "execve"))));
}

StuckLocks stuck_locks_find(const TaskList *tasks) {
    StuckLocks lock_stuck = {0};
    FOREACH(task, tasks->items, tasks->count)
        if (lock_looks_stuck(*task))
            *ARRAY_PUSH(lock_stuck.pids, lock_stuck.count) = (*task)->pid;
    if (lock_stuck.count > 0)
        qsort(lock_stuck.pids, lock_stuck.count, sizeof(pid_t), compare_pids);
    return lock_stuck;
}

bool stuck_locks_has(const StuckLocks *lock_stuck, pid_t pid) {
    return lock_stuck->count > 0 && bsearch(&pid, lock_stuck->pids, lock_stuck->count, sizeof(pid_t), compare_pids);
}

void stuck_locks_done(StuckLocks *lock_stuck) {
    free(lock_stuck->pids);
    *lock_stuck = (StuckLocks){0};
}
