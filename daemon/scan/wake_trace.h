/* Traces the end of every long sleep in D, in the tasks of kstacks' own PID namespace. */
#pragma once

#include "helper/pool.h"
#include "host/kernel_symbols.h"
#include "model/wakeup.h"

typedef struct WakeTrace WakeTrace;

typedef struct WakeTraceOptions {
    Pool *probes;
    KernelSymbols *symbols;
    usec_t min_wait_us;
    /* Sets a task's cause. */
    void (*classify)(Task *task);
    /* The wake-up lasts for the call. This is also called from the event loop, when many have come at once. */
    void (*on_wakeup)(const Wakeup *wakeup, void *userdata);
    void *userdata;
} WakeTraceOptions;

typedef struct WakeLosses {
    uint64_t waits;
    usec_t total_us;
} WakeLosses;

/* Takes as long as the verifier does, and reads nothing but /sys. With NULL it sets `*ret_why`. */
WakeTrace *wake_trace_new(const WakeTraceOptions *options, char **ret_why);
void wake_trace_free(WakeTrace *trace);
void wake_trace_set_min_wait(WakeTrace *trace, usec_t min_wait_us);

/* Tells of the wake-ups so far, and returns the waits that were dropped since the last call. Call it every second or
 * so: it also keeps the trace's clock in step with the scheduler's. Never blocks. */
WakeLosses wake_trace_read(WakeTrace *trace);
