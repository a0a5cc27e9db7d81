/* One run of `kstacks offcpu`: the trace, and the scans at its two ends that give the stacks of open waits. */
#pragma once

#include "profile/offcpu_output.h"
#include "profile/offcpu_plan.h"

/* BLOCKS until the duration is over, every target has ended or the user interrupts it. Logs its error, and what it
 * lost. */
int offcpu_run(const OffcpuPlan *plan, OffcpuRows *ret);
