/* The kernel's side of `kstacks offcpu`. After offcpu_trace_new() nothing here blocks.
 *
 * The trace watches from its creation until offcpu_trace_detach(), and counts only the time between start and stop. So
 * a thread that it has not seen leave a CPU, or not seen return, slept through any scan made in the margins, and that
 * scan has the stack of its wait. */
#pragma once

#include <systemd/sd-event.h>

#include "base/clock.h"
#include "host/kernel_symbols.h"
#include "profile/offcpu_maps.h"

typedef struct OffcpuTrace OffcpuTrace;

typedef void (*OnOffcpuEvent)(const struct offcpu_event *event, void *userdata);

typedef struct OffcpuSetup {
    struct offcpu_filter filter;
    unsigned max_stacks;
    OnOffcpuEvent on_event;
    void *userdata;
} OffcpuSetup;

/* BLOCKS on the disk. Returns NULL, and sets `*ret_why`, if the kernel does not allow it. */
OffcpuTrace *offcpu_trace_new(sd_event *event, const OffcpuSetup *setup, char **ret_why);
void offcpu_trace_free(OffcpuTrace *trace);
DEFINE_CLEANUP(OffcpuTrace *, offcpu_trace_free)

void offcpu_trace_start(OffcpuTrace *trace);
void offcpu_trace_stop(OffcpuTrace *trace);
/* Hands on the last events too. */
void offcpu_trace_detach(OffcpuTrace *trace);

/* Returns false for an id that has no addresses. */
bool offcpu_trace_stack(const OffcpuTrace *trace, uint64_t id, struct offcpu_stack *ret);
/* From the scheduler outwards. A new reference, or NULL. */
Stack *offcpu_trace_kernel_stack(const OffcpuTrace *trace, KernelSymbols *symbols, uint64_t id);

typedef struct OffcpuTotal {
    struct offcpu_key key;
    uint64_t span_ns;
} OffcpuTotal;

typedef struct OffcpuCounts {
    uint64_t span_ns;      /* of the trace */
    OffcpuTotal *finished; /* the waits that ended */
    size_t finished_count;
    OffcpuTotal *threads; /* each that was seen and still lives, by id, with the length of its open wait or 0 */
    size_t thread_count;
    struct offcpu_losses losses;
} OffcpuCounts;

/* After offcpu_trace_detach(). */
OffcpuCounts offcpu_trace_read(const OffcpuTrace *trace);
const OffcpuTotal *offcpu_counts_find_thread(const OffcpuCounts *counts, pid_t tid);
void offcpu_counts_done(OffcpuCounts *counts);
#define offcpu_counts_done_cleanup offcpu_counts_done
