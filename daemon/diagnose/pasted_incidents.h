/* The incidents of a pasted log. It has no samples to track, and its tasks may lack an id or share one. Pure. */
#pragma once

#include "model/incident.h"

/* One for each stall among the classified tasks, worst first. */
IncidentList pasted_incidents_find(const TaskList *tasks);
