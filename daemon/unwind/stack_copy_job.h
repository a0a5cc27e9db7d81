/* The probe job that takes a stack copy of threads without stopping them. A sleeping thread is copied through /proc,
 * and the copy counts only if the thread did not run meanwhile. A running one gets a perf sample. Nothing here blocks.
 */
#pragma once

#include "helper/pool.h"
#include "host/perf_event.h"
#include "model/missing.h"
#include "model/task.h"
#include "unwind/oracle_db.h"

#define STACK_COPY_MAX_THREADS 64

typedef struct ThreadOrder {
    pid_t tid;
    char state; /* as the engine saw it, or 0 */
    SyscallRegisters entry;
    bool in_bursts;    /* see unwinder_sample() */
    uint64_t switches; /* as in SchedState, from no later than `entry` */
} ThreadOrder;

typedef struct StackCopyOrder {
    pid_t pid;
    bool follow;            /* take a thread that has left the engine's wait wherever it is now */
    bool kernel_stacks;     /* with `follow`: they will be shown beside the user stacks */
    OracleAddresses oracle; /* to read along with each sleeping thread, or 0 */
    size_t count;           /* 0 for the mappings alone */
    ThreadOrder threads[STACK_COPY_MAX_THREADS];
} StackCopyOrder;

typedef struct ThreadOutcome {
    int error;
    /* Where the thread was, if that is not what the engine saw; else `state` is 0. */
    char state;
    const char *kernel_text; /* of a sleeping thread, as /proc gives it, or NULL */
    bool sampled;            /* `chain` is its kernel stack */
    KernelChain chain;
    bool in_syscall;
    long syscall;
    bool oracle_known;
    int32_t oracle_event;
} ThreadOutcome;

/* Completes and submits `job`, whose `last`, callbacks and userdata are the caller's. A part has either the stack
 * copy's descriptor, or no descriptor and outcomes, which come in the order of the threads. */
void stack_copy_submit(Pool *probes, const StackCopyOrder *order, JobOrder job);
/* Returns false at the end of the part, for whose life the outcome lasts. */
bool stack_copy_next_outcome(Cursor *part, ThreadOutcome *ret);
/* The error of a thread or of the job, in words. */
Missing stack_copy_failure(int error);
