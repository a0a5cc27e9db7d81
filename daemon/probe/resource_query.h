/* What a task's cause, stack and system call say about where to look for its resource, and what can be it. Pure. */
#pragma once

#include "host/mounts.h"
#include "model/task.h"

typedef enum Access {
    ACCESS_ANY,
    ACCESS_READ,
    ACCESS_WRITE,
} Access;

/* Where a system call names a file. */
typedef enum ArgumentKind {
    ARGUMENT_NONE,
    ARGUMENT_DESCRIPTOR,
    ARGUMENT_PATH,
    ARGUMENT_PATH_AT,    /* a directory's descriptor, then a path */
    ARGUMENT_ADDRESS,    /* within a mapping */
    ARGUMENT_IOCBS,      /* io_submit()'s count, then its array */
    ARGUMENT_OPEN_FILES, /* none, but it is one of the files that the process has open */
    ARGUMENT_FAULT,      /* none, but it is one of the files that the process has mapped */
} ArgumentKind;

typedef struct Argument {
    ArgumentKind kind;
    unsigned index;
    Access access;
    bool follow; /* a link at the end of the path */
} Argument;

/* It holds no pointer, and goes to a helper as bytes. */
typedef struct ResourceQuery {
    pid_t pid, tid;
    Cause cause;
    bool kernel_thread, memory_locked_up;
    char comm[64];
    SyscallRegisters entry;
    Argument arguments[2];
    unsigned filesystems; /* a bit for each family of filesystems that the cause or the stack allows; 0 for any */
    Access access;        /* what the stack is doing */
    bool in_exec;
    bool unmounts; /* a filesystem that no mount leads to any more */
    usec_t asked_mono;
} ResourceQuery;

/* Thousands of tasks share a few stacks, so the last verdict is kept. Start it as {0}. */
typedef struct QueryMemo {
    uint64_t key;
    bool has_resource;
    ResourceQuery query;
} QueryMemo;

/* Returns false for a wait that has nothing to do with a file or a disk. */
bool resource_query_make(const Task *task, QueryMemo *memo, ResourceQuery *ret);
bool resource_query_needs_memory(const ResourceQuery *query);
/* Whether the wait is known to be for a filesystem or a disk. Otherwise any file that the task names will do. */
bool resource_query_needs_filesystem(const ResourceQuery *query);

/* Whether the task can be waiting on this mount. */
bool resource_query_fits(const ResourceQuery *query, const Mount *mount);
/* Whether looking a cached name up in this mount can never involve a server. */
bool mount_is_local(const Mount *mount);
