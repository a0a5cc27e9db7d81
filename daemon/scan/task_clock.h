/* Turns a moment on a CPU's task clock, as /proc/TID/sched gives it, into one on the monotonic clock. Each CPU's task
 * clock has an offset of its own, which a helper measures by running there for an instant. Nothing here blocks. */
#pragma once

#include "helper/pool.h"

typedef struct TaskClocks TaskClocks;

/* `on_measured` is called at the end of each measurement, whatever its result. */
NEVER_NULL TaskClocks *task_clocks_new(Pool *probes, void (*on_measured)(void *userdata), void *userdata);
/* Cancel the pool first. */
void task_clocks_free(TaskClocks *clocks);

/* Starts a measurement, unless there is a recent one. */
void task_clocks_prepare(TaskClocks *clocks, unsigned cpu);
bool task_clocks_busy(const TaskClocks *clocks);
/* Returns 0 without a recent measurement, or if that CPU loses too much time to interrupts and to its hypervisor.
 * Also if the moment comes out before `least_mono`: time has then been stolen since the measurement. */
usec_t task_clocks_to_mono(const TaskClocks *clocks, unsigned cpu, usec_t moment, usec_t least_mono);
