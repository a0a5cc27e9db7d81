/* The end of one sleep in D, as the trace tells of it. */
#pragma once

#include "model/task.h"

/* The file that a traced task waited on. A helper makes a resource of it. */
typedef struct TracedFile {
    dev_t device; /* of its filesystem, or its own if it is a block device; 0 if no file is known */
    int mount_id;
    bool from_lookup; /* the mount is the one that a lookup had reached, and not that of a descriptor */
    char *path;       /* from the root of the mount, or NULL */
} TracedFile;

/* A wait in full. It owns its task and its path. */
typedef struct TracedWait {
    Task *task;
    TracedFile file;
} TracedWait;

static inline void traced_wait_done(TracedWait *wait) {
    task_unref(wait->task);
    free(wait->file.path);
    *wait = (TracedWait){0};
}
#define traced_wait_done_cleanup traced_wait_done

/* In a storm most waits are only counted, so this has no more than what that takes. */
typedef struct Wakeup {
    pid_t pid, tid;
    uint64_t switches; /* as in SchedState: it tells one sleep of a task from the next */
    usec_t end_mono, length_us;
    Cause cause;
    dev_t device;     /* as in TracedFile */
    uint64_t program; /* a hash of the name, the cgroup, the system call and the device */
    uint64_t stack;   /* its hash */

    TracedWait (*describe)(const struct Wakeup *wakeup);
    void *source; /* for describe() */
} Wakeup;
