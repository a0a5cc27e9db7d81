/* Who gets the CPUs, and who may. These BLOCK on the locks of cgroups. */
#pragma once

#include "model/reading_request.h"
#include "model/starvation_clue.h"

/* The quota of the cgroup that is the subject, and how long it has been throttled. */
void read_cpu_limit(int root_fd, const ReadingRequest *request, Reading *reading);
/* The units that use the CPUs on which the thread `pid` may run, the heaviest first, each with its busiest process. It
 * watches them for a fifth of a second. */
void read_cpu_users(int root_fd, const ReadingRequest *request, Reading *reading);

/* Appends a packed clue for each of the threads that is still there. */
void read_starvation_clues(int root_fd, const ThreadSet *threads, Buffer *out);
