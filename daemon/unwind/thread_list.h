/* The threads of one process with no more than the unwinder needs, in a fraction of the time that an engine takes to
 * start. These sleep on no lock of the target. */
#pragma once

#include "model/task.h"

/* Adds tasks that have only their ids; the state is 0. Returns 0 or a negative errno. */
int thread_list_read(pid_t pid, TaskList *threads);

/* Gives the threads of such a list their frame pointers, with the sp and pc at which these hold. BLOCKS on the disk.
 * Returns a negative errno where BPF does not load, or cannot look at one process (before Linux 6.1). */
int thread_list_add_frame_pointers(pid_t pid, const TaskList *threads);
