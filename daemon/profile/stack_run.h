/* One run of `kstacks stack`: finds the threads of a process, and takes the stack of each. */
#pragma once

#include "model/settings.h"
#include "profile/thread_stacks.h"
#include "unwind/unwinder.h"

typedef struct StackOptions {
    pid_t pid, tid;
    EngineKind engine;
    UnwindOptions unwind;
    bool lines_given; /* the user chose `unwind.source_lines` */
    StackStyle style;
} StackOptions;

/* Adds the threads to `threads`. BLOCKS until each has its stack or a reason why not. Logs an error and returns a
 * negative errno if there is no stack at all. */
int stack_run(const StackOptions *options, TaskList *threads);
