#include "diagnose/chains.h"

static const Edge *first_edge(const Graph *graph, size_t from) {
    const Vertex *vertex = &graph->vertices[from];
    return vertex->edge_count > 0 ? &graph->edges[vertex->first_edge] : NULL;
}

static bool is_better_cut(const Vertex *a, const Vertex *b) {
    if (!a->task || !b->task)
        return a->task;
    if (task_is_blocked(a->task) != task_is_blocked(b->task))
        return task_is_blocked(a->task);
    return compare_longest_wait_first(&a->task, &b->task) < 0;
}

static void cut_cycle(const Graph *graph, ChainLink *links, size_t member) {
    Cycle cycle = CYCLE_MEASURED;
    size_t cut = member, at = member;
    do {
        if (first_edge(graph, at)->certainty != CERTAINTY_MEASURED)
            cycle = CYCLE_LIKELY;
        if (is_better_cut(&graph->vertices[at], &graph->vertices[cut]))
            cut = at;
        at = links[at].next;
    } while (at != member);
    links[cut].next = NO_VERTEX;
    links[cut].cycle = cycle;
}

/* Each walk marks the vertices that it passes. One that comes upon its own mark has gone round a cycle. */
static void cut_cycles(const Graph *graph, ChainLink *links) {
    AUTO(free) size_t *marks = xcalloc(graph->count, sizeof(size_t));
    for (size_t start = 0; start < graph->count; start++) {
        size_t mark = start + 1, at = start;
        for (; at != NO_VERTEX && marks[at] == 0; at = links[at].next)
            marks[at] = mark;
        if (at != NO_VERTEX && marks[at] == mark)
            cut_cycle(graph, links, at);
    }
}

/* The vertex that it waits for is already complete. */
static void complete_link(const Graph *graph, ChainLink *links, size_t at) {
    ChainLink *link = &links[at];
    const Task *task = graph->vertices[at].task;
    if (link->next != NO_VERTEX) {
        link->last_task = links[link->next].last_task;
        link->last_blocked = links[link->next].last_blocked;
    }
    if (task && link->last_task == NO_VERTEX)
        link->last_task = at;
    if (task && link->last_blocked == NO_VERTEX && task_is_blocked(task))
        link->last_blocked = at;
}

Chains chains_walk(const Graph *graph, size_t end) {
    Chains chains = {xcalloc(graph->count, sizeof(ChainLink)), xcalloc(graph->count, sizeof(size_t))};
    for (size_t at = 0; at < graph->count; at++) {
        const Edge *edge = at == end ? NULL : first_edge(graph, at);
        chains.links[at] = (ChainLink){edge ? edge->to : NO_VERTEX, NO_VERTEX, NO_VERTEX, CYCLE_NONE};
    }
    cut_cycles(graph, chains.links);

    AUTO(free) bool *is_placed = xcalloc(graph->count, sizeof(bool));
    AUTO(free) size_t *path = xcalloc(graph->count, sizeof(size_t));
    size_t placed = 0;
    for (size_t start = 0; start < graph->count; start++) {
        size_t length = 0;
        for (size_t at = start; at != NO_VERTEX && !is_placed[at]; at = chains.links[at].next) {
            is_placed[at] = true;
            path[length++] = at;
        }
        while (length > 0) {
            chains.order[placed++] = path[--length];
            complete_link(graph, chains.links, path[length]);
        }
    }
    assert(placed == graph->count);
    return chains;
}

void chains_done(Chains *chains) {
    free(chains->links);
    free(chains->order);
    *chains = (Chains){0};
}
