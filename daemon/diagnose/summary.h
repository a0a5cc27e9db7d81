/* Puts the verdict on a stall into an incident, and into words. Pure. */
#pragma once

#include "diagnose/stalls.h"
#include "model/incident.h"

/* Sets the cause and the resource from a stall among `tasks`. The path stays only if all that name one agree on it. */
void incident_take_stall(Incident *incident, const Stall *stall, const TaskList *tasks);
/* Rewrites the summary from the incident's other members. */
void incident_summarize(Incident *incident);
/* Whether the summary says what is the matter with its root. */
bool incident_tells_of_root(const Incident *incident);
/* Appends what to do about it, as raw text. Like the summary, that comes from the root if something is known to be the
 * matter with it, and else from the cause. */
void incident_advise(const Incident *incident, Buffer *out);
/* The same for a stopped task, and for one in a cycle of sleeps. */
void task_advise_resuming(const Task *task, Buffer *out);
void task_advise_on_deadlock(const Task *task, Certainty certainty, Buffer *out);
