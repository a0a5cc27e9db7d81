/* Builds wait graphs from the table of resolvers in resolvers.c. CONTRIBUTING.md says how to add one. Pure. */
#pragma once

#include "diagnose/graph.h"

/* The tasks and the edges between them that their blocked_by states, and nothing more. */
Graph graph_as_stated(const TaskList *tasks);
/* All that can be known of classified tasks without a reading. A blocked task with no known holder gets a likely one in
 * its blocked_by, where the stacks point to one. */
Graph graph_of_tasks(const TaskList *tasks);
/* What lies below an incident's resource and the task that stands for its victims, which may be NULL, as far as the
 * readings go. The graph lists those that would take it further. */
Graph graph_below(Task *task, const Resource *resource, const Readings *readings);
