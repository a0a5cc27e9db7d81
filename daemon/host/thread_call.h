/* The system call that a thread sleeps in, from /proc. For probe helpers: all of it BLOCKS on the process's exec lock.
 */
#pragma once

#include "model/thread_set.h"

typedef struct ThreadCall {
    int root_fd;
    ThreadId thread;
    char *name;
    uint64_t args[6];
    bool is_compat; /* made by a 32-bit program */
} ThreadCall;

/* Returns 0, -EAGAIN if the thread runs or is outside a call, or another negative errno. */
int thread_call_read(int root_fd, ThreadId thread, ThreadCall *ret);
void thread_call_done(ThreadCall *call);
#define thread_call_done_cleanup thread_call_done

/* Whether it sleeps below one of these kernel functions. Without root, only the innermost is known. */
bool thread_call_is_in(const ThreadCall *call, const char *frames);
/* Where one of its descriptors leads, and its fdinfo. NULL if it cannot be read. */
char *thread_call_target(const ThreadCall *call, int fd);
char *thread_call_fdinfo(const ThreadCall *call, int fd);

/* At most `limit` threads of a process, sorted. Does not block. */
ThreadSet process_threads(int root_fd, pid_t pid, size_t limit);
