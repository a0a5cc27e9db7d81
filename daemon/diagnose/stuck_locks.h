/* The processes whose own locks look stuck, so that probes of them go last. Pure. */
#pragma once

#include "model/task.h"

typedef struct Wedged {
    pid_t *pids;
    size_t count;
} Wedged;

/* From classified tasks. */
Wedged wedged_find(const TaskList *tasks);
bool wedged_has(const Wedged *wedged, pid_t pid);
void wedged_done(Wedged *wedged);
#define wedged_done_cleanup wedged_done
