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

/* Either id may be 0. A `pid` that is a thread's id stands for that thread. These log their errors. */
int subject_find(Subject *subject, pid_t pid, pid_t tid);
int subject_open(Subject *subject, EngineKind engine, UnwindOptions options);
void subject_close(Subject *subject);
#define subject_close_cleanup subject_close

ScanOptions subject_scan_options(const Subject *subject);
/* False for other threads, and for the holders of locks that a scan brings along. */
bool subject_includes(const Subject *subject, const Task *task);
