#include "diagnose/root_search.h"

#define GLANCE_US SEC

/* The best root at or below one vertex. */
typedef struct Candidate {
    bool is_visited;
    const Thing *root; /* NULL if there is none */
    Severity severity;
    size_t next; /* the vertex on the way to it, or NO_VERTEX if it is this one */
} Candidate;

static bool is_better(const Candidate *a, const Candidate *b) {
    if (!a->root || !b->root)
        return a->root;
    if (a->severity != b->severity)
        return a->severity > b->severity;
    if (a->root->node.certainty != b->root->node.certainty)
        return a->root->node.certainty > b->root->node.certainty;
    if (a->root->node.kind == b->root->node.kind && a->root->weight != b->root->weight)
        return a->root->weight > b->root->weight;
    return a->root->depth > b->root->depth;
}

static bool completes_nothing(const Thing *thing) {
    return thing->node.condition == CONDITION_NO_COMPLETIONS || thing->node.condition == CONDITION_HUNG_LEG;
}

/* A disk may be slow with the work of other volumes, which explains no standstill above it. But one request of a loop
 * device can be the flush of a whole file, and one that is throttled further down lies in flight here. And a
 * standstill that was watched for only a moment may be the pause between two large requests. */
static bool is_explained_by(const Thing *thing, const Candidate *below, const Thing *next) {
    if (completes_nothing(thing) && below->severity > SEVERITY_NONE)
        return below->severity >= SEVERITY_LIMIT || next->node.kind != NODE_DEVICE || completes_nothing(next) ||
               measurements_get(&thing->node.readings, MEASURE_WATCHED_US) < GLANCE_US;
    /* A resync is what keeps the members busy. */
    if (thing->node.condition == CONDITION_RESYNC)
        return below->severity > SEVERITY_SLOW;
    return below->severity >= node_severity(&thing->node);
}

/* NOLINTNEXTLINE(misc-no-recursion): it visits each of the graph's few things once */
static void visit(const Graph *graph, Candidate *candidates, size_t at) {
    if (TAKE_VALUE(candidates[at].is_visited, true))
        return;
    const Vertex *vertex = &graph->vertices[at];
    const Thing *thing = vertex->thing;
    Candidate best = {.is_visited = true};
    if (thing && thing->beyond > SEVERITY_NONE) {
        candidates[at] = (Candidate){true, thing, thing->beyond, NO_VERTEX};
        return;
    }

    for (size_t i = vertex->first_edge; i < vertex->first_edge + vertex->edge_count; i++) {
        size_t to = graph->edges[i].to;
        visit(graph, candidates, to);
        if (is_better(&candidates[to], &best))
            best = (Candidate){true, candidates[to].root, candidates[to].severity, to};
    }
    bool is_candidate = thing && (thing->stands_in || thing->node.condition != CONDITION_NONE);
    if (is_candidate && !(best.root && is_explained_by(thing, &best, graph->vertices[best.next].thing)))
        best = (Candidate){true, thing, node_severity(&thing->node), NO_VERTEX};
    candidates[at] = best;
}

static bool may_change(const Graph *graph, const Candidate *found) {
    for (size_t i = graph->task_count; i < graph->count && found->severity < SEVERITY_BARRIER; i++) {
        const Thing *thing = graph->vertices[i].thing;
        bool is_known_to_stall = found->severity == SEVERITY_STALLED && thing->depth <= found->root->depth;
        /* An idle device under a frozen filesystem has no gains yet, and needs none. */
        bool is_idle = found->severity == SEVERITY_STALLED && thing->node.kind == NODE_DEVICE &&
                       !reading_has_requests(&(Reading){.values = thing->node.readings});
        if (thing->undecided && !is_known_to_stall && !is_idle)
            return true;
    }
    return graph->awaits_readings;
}

Route root_search(const Graph *graph) {
    AUTO(free) Candidate *candidates = xcalloc(graph->count, sizeof(Candidate));
    visit(graph, candidates, 0);
    Route route = {.is_final = !may_change(graph, candidates)};
    for (size_t at = candidates->next; candidates->root && at != NO_VERTEX; at = candidates[at].next)
        *ARRAY_PUSH(route.things, route.count) = graph->vertices[at].thing;
    return route;
}
