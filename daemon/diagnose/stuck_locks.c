#include "diagnose/stuck_locks.h"

static bool looks_wedged(const Task *task) {
    /* Without BPF, a task that hangs inside exec shows as one whose stack cannot be read. */
    return task->seen.memory_locked_up ||
           (task->seen.waiting && (task->cause == CAUSE_MMAP_LOCK || !task->kernel_stack ||
                                   (task->syscall && startswith(task->syscall, "execve"))));
}

Wedged wedged_find(const TaskList *tasks) {
    Wedged wedged = {0};
    FOREACH(task, tasks->items, tasks->count)
        if (looks_wedged(*task))
            *ARRAY_PUSH(wedged.pids, wedged.count) = (*task)->pid;
    if (wedged.count > 0)
        qsort(wedged.pids, wedged.count, sizeof(pid_t), compare_pids);
    return wedged;
}

bool wedged_has(const Wedged *wedged, pid_t pid) {
    return wedged->count > 0 && bsearch(&pid, wedged->pids, wedged->count, sizeof(pid_t), compare_pids);
}

void wedged_done(Wedged *wedged) {
    free(wedged->pids);
    *wedged = (Wedged){0};
}
