/* The diagnosis of one look at a machine, or of one pasted log. Pure. */
#pragma once

#include "model/incident.h"

/* Infers likely holders among classified `tasks`, then groups those with `seen.waiting` by root cause, worst first. A
 * group is stuck if one of its tasks has waited for `after_us`, else brief. `time` is 0 for a pasted log. */
IncidentList look_diagnose(const TaskList *tasks, usec_t time, usec_t after_us);
