/* The one walk along the chains of a graph: from each vertex over its first edge, until there is none. Pure. */
#pragma once

#include "diagnose/graph.h"

typedef enum Cycle {
    CYCLE_NONE,
    CYCLE_LIKELY,   /* one of its edges is inferred */
    CYCLE_MEASURED, /* the kernel named every holder in it */
} Cycle;

/* What the walk found for one vertex. Positions are those of the graph, or NO_VERTEX. */
typedef struct ChainLink {
    size_t next;
    size_t last_task;    /* of its chain, in whatever state; it may be this one */
    size_t last_blocked; /* the last task of its chain that is blocked */
    Cycle cycle;         /* if a cycle was cut here */
} ChainLink;

typedef struct Chains {
    ChainLink *links; /* one for each vertex */
    size_t *order;    /* all vertices, each after the one that it waits for */
} Chains;

/* A chain goes on through a task that merely sleeps, if that is known to wait for another. It ends at `end`, unless
 * that is NO_VERTEX. A cycle is cut at the task in it that has waited longest. */
Chains chains_walk(const Graph *graph, size_t end);
void chains_done(Chains *chains);
#define chains_done_cleanup chains_done
