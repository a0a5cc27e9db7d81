/* Puts the verdict on a stall into an incident, and into words. Pure. */
#pragma once

#include "diagnose/stalls.h"
#include "model/incident.h"

/* Sets the cause and the resource from a stall among `tasks`. The path stays only if all that name one agree on it. */
void incident_take_stall(Incident *incident, const Stall *stall, const TaskList *tasks);
/* Rewrites the summary from the incident's other members. */
void incident_summarize(Incident *incident);
/* What to do about it. Like the summary, it comes from the root if there is one with words of its own, and else from
 * the cause. */
const char *incident_advice(const Incident *incident);
/* Whether the root has such words. */
bool incident_is_explained_by_root(const Incident *incident);
