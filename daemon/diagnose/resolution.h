/* What a resolver works with. A resolver finds the edges of one kind from one vertex, and may say that the vertex is at
 * fault. It reads nothing itself: it asks for a reading, and runs again once a helper has taken that. Pure. */
#pragma once

#include "diagnose/graph.h"

typedef struct Resolution {
    Graph *graph;
    size_t from;
    EdgeKind edge;
    const Readings *readings; /* NULL in the graph of a whole sample, for which nobody takes any */
    bool may_infer;           /* a task with no known holder may be given a likely one */

    /* For each cause, the tasks that may hold what it waits for. They are found once, when first needed. */
    struct HolderCandidates {
        bool found;
        TaskList tasks;
    } candidates[CAUSE_COUNT];
} Resolution;

/* The vertex being resolved. The pointer lasts until resolution_link(). */
Vertex *resolution_vertex(const Resolution *resolution);
/* The reading, or NULL if it has failed or is still to be taken. `subject` must last as long as the graph. */
const Reading *resolution_ask(Resolution *resolution, ReadingKind kind, const char *subject);
/* Adds an edge to a thing, which is resolved in its turn. Without a key, its kind and name make one. */
void resolution_link(Resolution *resolution, Certainty certainty, Vertex thing);

/* The filesystem, or the bare device, of a resource that resource_identity() names. */
Vertex vertex_of_resource(const Resource *resource);
