#include "diagnose/stuck_locks.h"

#include "model/frame_pattern.h"

static bool lock_looks_stuck(const Task *task) {
    /* Without BPF, a task that hangs inside exec shows as one whose stack cannot be read. */
    return task->sched.memory_locked_up || (task_is_blocked(task) && !cause_in(task->cause, TRAIT_UNSEEN) &&
                                            (task->cause == CAUSE_MMAP_LOCK || !task->kernel_stack ||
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

/* Until the old program is given up, exec holds no lock that a reader of descriptors needs. */
static bool hangs_in_exec(const Task *task) {
    if (task->state != 'D' || task->kernel_thread || (task->syscall && !startswith(task->syscall, "execve")))
        return false;
    return task->kernel_stack ? stack_has_frame(task->kernel_stack, 0, "load_elf_binary begin_new_exec")
                              : !task->syscall;
}

void stuck_locks_for_readers(const TaskList *tasks, ThreadSet *ret_in_exec, ThreadSet *ret_memory_stuck) {
    *ret_in_exec = *ret_memory_stuck = (ThreadSet){0};
    FOREACH(item, tasks->items, tasks->count) {
        const Task *task = *item;
        bool in_exec = hangs_in_exec(task);
        if (in_exec)
            thread_set_add(ret_in_exec, (ThreadId){task->pid, task->pid});
        if (in_exec || task->sched.memory_locked_up || task->cause == CAUSE_MMAP_LOCK)
            thread_set_add(ret_memory_stuck, (ThreadId){task->pid, task->pid});
    }
    thread_set_sort(ret_in_exec);
    thread_set_sort(ret_memory_stuck);
}
