/* Puts a group's verdict into an incident, and into one sentence. Pure. */
#pragma once

#include "diagnose/stalls.h"
#include "model/incident.h"

/* Sets the cause and the resource from the group. The path stays only if all that name one agree on it. */
void incident_take_root(Incident *incident, const Group *group, const TaskList *tasks);
/* Rewrites the summary from the incident's other fields. */
void incident_summarize(Incident *incident);

/* The device under the incident's resource that its evidence shows suspended, or NULL. That explains the stall,
 * whichever layer the tasks wait in. The caller frees it. */
char *incident_suspended_device(const Incident *incident);
