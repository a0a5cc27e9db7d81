/* /proc/PID/status. It is here, and not with the other parsers in host/, because a pool watches its helpers with it. */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"

/* Workqueue workers have longer names than the usual 15 bytes. */
#define COMM_SIZE 64
/* A status lists every supplementary group, and there can be 65,536 of them. */
#define PROC_STATUS_MAX_BYTES ((size_t)1 << 20)

typedef struct ProcStatus {
    char comm[COMM_SIZE];
    char state;
    bool has_memory;   /* false for a kernel thread, and for a task that is exiting or is a zombie */
    bool has_swapped;  /* some of that memory is in swap */
    bool kill_pending; /* the process has been sent SIGKILL */
    pid_t pid, ppid;
    pid_t inner_pid, inner_tid; /* in the process's own PID namespace; 0 if the kernel does not say */
    uid_t uid;                  /* effective */
    unsigned threads;
    uint64_t switches, preemptions; /* voluntary and involuntary context switches */
} ProcStatus;

/* Takes a NUL-terminated string, and does no I/O. Returns 0 or -EINVAL. */
int proc_parse_status(const char *text, ProcStatus *ret);
/* Reads and parses the file at a path from `dir_fd`. For a workqueue worker it BLOCKS on a global mutex; the status of
 * a user task takes no lock. Returns 0 or a negative errno. */
int proc_read_status(int dir_fd, ProcStatus *ret, const char *path_format, ...) PRINTF_LIKE(3, 4);
