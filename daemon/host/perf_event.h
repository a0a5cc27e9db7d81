/* A few cpu-clock samples of one thread, which goes on running. */
#pragma once

#include <sys/types.h>

#include "base/clock.h"
#include "base/text.h"
#include "host/registers.h"

#define PERF_MAX_FRAMES 128

/* `PerfEvent event = {0}` is closed. */
typedef struct PerfEvent {
    int fd; /* readable once it has a sample */
    void *ring;
    size_t taken; /* bytes of the ring */
    bool user_stack, user_only;
} PerfEvent;

typedef struct KernelChain {
    uint64_t count; /* 0 for a sample in user mode */
    uint64_t addresses[PERF_MAX_FRAMES];
} KernelChain;

typedef struct PerfSample {
    KernelChain kernel;
    Registers registers; /* none is known for a kernel thread or a 32-bit program */
    const void *stack;   /* from the stack pointer upwards; it lasts until the event is closed */
    size_t stack_size;
} PerfSample;

/* Each takes a sample whenever the thread has used another `period_us` of CPU time. They BLOCK on the target's exec
 * lock: probe helpers only. They return 0 or a negative errno.
 * The first takes up to 32 kernel stacks. The second takes one sample that also has the user registers and stack;
 * without the right to see the kernel it sets `user_only` and waits for user mode. */
int perf_event_sample_kernel(PerfEvent *event, pid_t tid, usec_t period_us, unsigned count);
int perf_event_sample_user(PerfEvent *event, pid_t tid, usec_t period_us);

/* The period for a single sample. It differs from call to call, so as to be in step with no loop. A thread that runs
 * in bursts may be asleep by the time the event starts, and a short period would then always catch it waking up. */
static inline usec_t perf_event_period_us(bool in_bursts) {
    usec_t now = clock_now(CLOCK_MONOTONIC);
    return 50 + hash_u64(HASH_SEED, now) % (in_bursts ? 4000 : 50);
}

/* Never blocks. Returns false if there is no further sample yet. */
bool perf_event_next(PerfEvent *event, PerfSample *ret);
void perf_event_close(PerfEvent *event);
#define perf_event_close_cleanup perf_event_close
