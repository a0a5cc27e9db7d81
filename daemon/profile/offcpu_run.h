/* One run of `kstacks offcpu`: the trace, and the scans at its two ends that give the stacks of open waits. */
#pragma once

#include "profile/offcpu_maps.h"
#include "profile/offcpu_output.h"

typedef struct OffcpuPlan {
    struct offcpu_filter filter;
    pid_t processes[OFFCPU_MAX_IDS]; /* of the filter's ids */
    unsigned max_stacks;
    usec_t duration_us; /* or USEC_NEVER */
    const char *header; /* printed to stdout when the counting starts; may be NULL */
} OffcpuPlan;

/* BLOCKS until the duration is over, every target has ended or the user interrupts it. Logs its error, and what it
 * lost. */
int offcpu_run(const OffcpuPlan *plan, OffcpuRows *ret);
