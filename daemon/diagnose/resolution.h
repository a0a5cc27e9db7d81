/* What a resolver works with. A resolver finds the edges of one kind from one vertex, and may say what is the matter
 * with that vertex or with those that it adds. It reads nothing itself: it asks for a reading, and runs again once a
 * helper has taken that. Pure. */
#pragma once

#include "diagnose/graph.h"
#include "diagnose/origin.h"
#include "diagnose/survey.h"

typedef struct Resolution {
    Graph *graph;
    size_t from;
    EdgeKind edge;
    Task *task;   /* the vertex being resolved is this, */
    Thing *thing; /* or this */

    /* Below one stall. */
    const Origin *origin;
    Survey *survey;

    /* Among the tasks of a sample. */
    bool may_infer; /* a task with no known holder may be given a likely one */
    /* For each cause, the tasks that may hold what it waits for. They are found once, when first needed. */
    struct HolderCandidates {
        bool found;
        TaskList tasks;
    } candidates[CAUSE_COUNT];
} Resolution;

/* The reading, or NULL if it has failed or is still to be taken. */
const Reading *resolution_request(Resolution *resolution, const ReadingRequest *request);
/* The same for a reader that needs only a subject, and the resource if the vertex is a filesystem. */
const Reading *resolution_ask(Resolution *resolution, ReadingKind kind, const char *subject);
/* Whether the counter of a reading's progress moves. A reading that is NULL or has none stands still. */
Motion resolution_motion(const Resolution *resolution, const Reading *reading);

/* Adds an edge to a thing, which is resolved in its turn. `identity` tells it from all others of its kind, and is its
 * first name. Returns the thing, or NULL if it was there already or the graph is full. */
Thing *resolution_link(Resolution *resolution, Certainty certainty, NodeKind kind, const char *identity);
/* The same for the filesystem or the bare device of a resource, if it names one. The resource must last. */
Thing *resolution_link_resource(Resolution *resolution, Certainty certainty, const Resource *resource);

/* Says that it has stood still while work waited for it. */
void resolution_blame_stillness(const Resolution *resolution, Thing *thing, Condition condition);
/* Adds to the values that its node shows. The reading may be NULL. */
void thing_take_values(Thing *thing, const Reading *reading);
