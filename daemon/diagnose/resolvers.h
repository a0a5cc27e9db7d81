/* Builds wait graphs from the table of resolvers in resolvers.c. CONTRIBUTING.md says how to add one. Pure. */
#pragma once

#include "diagnose/graph.h"

struct Origin;
struct Survey;

/* The tasks and the edges between them that their blocked_by states, and nothing more. */
Graph graph_as_stated(const TaskList *tasks);
/* The same for classified tasks, but a blocked one with no known holder gets a likely one in its blocked_by, where the
 * stacks point to one. */
Graph graph_of_tasks(const TaskList *tasks);
/* The origin's task, and all that lies below it as far as the survey's readings go. */
Graph graph_below(const struct Origin *origin, struct Survey *survey);
