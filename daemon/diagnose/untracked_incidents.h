/* The stalls among tasks that no tracker follows: those of a pasted log, which may lack an id or share one, and those
 * of a recorded moment. Pure. */
#pragma once

#include "model/incident.h"

/* One for each stall among the classified tasks, worst first. */
IncidentList untracked_incidents_find(const TaskList *tasks, bool pasted);
