/* Threads by their ids. Pure. */
#pragma once

#include "model/task.h"

typedef struct ThreadId {
    pid_t tid; /* first, for compare_pids() */
    pid_t pid;
} ThreadId;

/* Zeroed, it is empty and ready. */
typedef struct ThreadSet {
    ThreadId *items;
    size_t count;
} ThreadSet;

static inline ThreadId task_thread_id(const Task *task) {
    return (ThreadId){task->tid, task->pid};
}

void thread_set_add(ThreadSet *set, ThreadId thread);
void thread_set_extend(ThreadSet *set, const ThreadSet *more);
/* Also drops repeats. */
void thread_set_sort(ThreadSet *set);
/* These need it sorted. */
bool thread_set_has(const ThreadSet *set, pid_t tid);
bool thread_set_covers(const ThreadSet *set, const ThreadSet *other);
void thread_set_done(ThreadSet *set);
#define thread_set_done_cleanup thread_set_done

/* For the way to a helper. */
void thread_set_pack(const ThreadSet *set, Buffer *out);
ThreadSet thread_set_unpack(Cursor *cursor);
