/* Sums, by program, the time in R that the samples show, and splits it into running and waiting for a CPU. Pure. */
#pragma once

#include "model/activity.h"
#include "model/sample.h"

typedef struct CpuTally CpuTally;

/* `met` gets a process that is new since the last take, to fill in its owner before the next. */
NEVER_NULL CpuTally *cpu_tally_new(TaskDone met, void *userdata);
void cpu_tally_free(CpuTally *tally);

/* The sample stands for the period that follows it. */
void cpu_tally_add(CpuTally *tally, const Sample *sample, usec_t period_us, unsigned cpus);
/* From the first sample since the last take to the end of the latest one's period. */
usec_t cpu_tally_span(const CpuTally *tally);
/* The busiest programs since the last take. */
Activity cpu_tally_take(CpuTally *tally);
