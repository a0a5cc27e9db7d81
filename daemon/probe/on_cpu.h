/* The kernel stack of a task that is on a CPU, from a short perf sample of that thread. Nothing here blocks. */
#pragma once

#include "helper/pool.h"
#include "host/kernel_symbols.h"
#include "model/task.h"

typedef enum CpuMode {
    CPU_MODE_UNKNOWN, /* no sample: it did not run, or perf is not allowed */
    CPU_MODE_USER,    /* at least one sample was in user mode */
    CPU_MODE_KERNEL,  /* every sample was inside the kernel */
} CpuMode;

typedef void (*OnCpuDone)(Task *task, CpuMode mode, void *userdata);

/* Takes a few samples within some milliseconds. Replaces the task's kernel stack and its mark: with the sampled stack,
 * with an empty stack if it only ran in user mode, or with the reason. `done` is called once, possibly before this
 * returns, and the task is referenced until then. */
void on_cpu_fetch(Pool *probes, KernelSymbols *symbols, Task *task, OnCpuDone done, void *userdata);
/* The same with a single sample, which unlike the choice among several is fair to user mode. For `in_bursts` see
 * perf_event_period_us(). */
void on_cpu_sample(Pool *probes, KernelSymbols *symbols, Task *task, bool in_bursts, OnCpuDone done, void *userdata);
