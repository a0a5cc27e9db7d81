/* The one process that `stack` or `profile` looks at, and what they need for it. */
#pragma once

#include "probe/session.h"
#include "unwind/unwinder.h"

typedef struct Subject {
    pid_t pid;
    pid_t tid; /* one thread only, or 0 */
    Session session;
    Unwinder *unwinder;
} Subject;

/* Reads what follows the options: a process id if there was none, and nothing else. Returns -1 to go on, or the exit
 * status. */
int take_bare_pid(int argc, char **argv, pid_t *pid, pid_t tid);

/* Either id may be 0. A `pid` that is a thread's id stands for that thread. These log their errors. */
int subject_find(Subject *subject, pid_t pid, pid_t tid);
int subject_open(Subject *subject, EngineKind engine, UnwindOptions options);
void subject_close(Subject *subject);
#define subject_close_cleanup subject_close

ScanOptions subject_scan_options(const Subject *subject);
/* False for other threads, and for the holders of locks that a scan brings along. */
bool subject_includes(const Subject *subject, const Task *task);
