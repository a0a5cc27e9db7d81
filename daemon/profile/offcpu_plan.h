/* What one run of `kstacks offcpu` traces, and the words that describe it. */
#pragma once

#include "base/alloc.h"
#include "base/clock.h"
#include "profile/offcpu_maps.h"

typedef struct OffcpuPlan {
    struct offcpu_filter filter;
    pid_t processes[OFFCPU_MAX_IDS]; /* of the filter's ids */
    unsigned max_stacks;
    usec_t duration_us; /* or USEC_NEVER */
    const char *header; /* printed to stdout when the counting starts; may be NULL */
} OffcpuPlan;

/* Fills in `plan->processes`. Logs an error if an id does not exist, or is a thread's where a process is wanted. */
int offcpu_find_processes(OffcpuPlan *plan);

/* Returns a phrase such as "PIDs 4242, 4250" or "all threads". */
NEVER_NULL char *offcpu_describe_threads(const struct offcpu_filter *filter);
/* Returns the heading that bcc's offcputime prints. `threads` is the phrase above. */
NEVER_NULL char *offcpu_header(const OffcpuPlan *plan, const char *threads);
