/* A walk over all processes, for a search that no file of the kernel's answers. */
#pragma once

#include "base/proc_status.h"
#include "base/text.h"

typedef struct Processes {
    ProcStatus *items;
    size_t count;
} Processes;

/* All user processes, with those that may hang in exec at the end. Sleeps on no lock. */
Processes processes_list(int root_fd);
void processes_done(Processes *processes);
#define processes_done_cleanup processes_done

/* A process that hangs in exec keeps most of its /proc files locked. It has one thread by then, and that is in D. */
static inline bool process_may_hang_in_exec(const ProcStatus *status) {
    return status->state == 'D' && status->threads <= 1;
}

/* Calls `visit` with the number and the target of each of its first `limit` descriptors, until that returns true.
 * Returns whether it did. BLOCKS on the process's exec lock. */
bool process_find_descriptor(int root_fd, pid_t pid, size_t limit,
                             bool (*visit)(const char *fd, const char *target, void *userdata), void *userdata);
/* The flags of open() from the text of a descriptor's fdinfo. -1 if that is NULL or does not tell. */
int fdinfo_flags(const char *fdinfo);
/* Of those, O_RDONLY, O_WRONLY or O_RDWR. */
int fdinfo_access_mode(const char *fdinfo);

/* Of all its threads, past and present; 0 if it is gone. It takes one system call and no lock. */
uint64_t process_cpu_time_ns(pid_t pid);

/* The inode of the PID namespace whose processes kstacks sees, or 0 with errno set. */
uint64_t own_pid_namespace(void);
