#include "diagnose/graph.h"

#include <uthash.h>

typedef struct TaskPosition {
    pid_t tid; /* first, for compare_pids() */
    uint32_t position;
} TaskPosition;

typedef struct ThingPosition {
    uint64_t key;
    size_t position;
    char *name;
    UT_hash_handle hh;
} ThingPosition;

Graph graph_make(const TaskList *tasks) {
    size_t count = tasks->count;
    Graph graph = {.task_count = count, .by_tid = xcalloc(count, sizeof(TaskPosition))};
    for (size_t i = 0; i < count; i++) {
        *ARRAY_PUSH(graph.vertices, graph.count) =
            (Vertex){.kind = NODE_TASK, .certainty = CERTAINTY_MEASURED, .task = tasks->items[i]};
        graph.by_tid[i] = (TaskPosition){tasks->items[i]->tid, i};
    }
    qsort(graph.by_tid, count, sizeof(TaskPosition), compare_pids);
    return graph;
}

void graph_done(Graph *graph) {
    ThingPosition *thing = graph->by_key;
    HASH_CLEAR(hh, graph->by_key);
    while (thing) {
        free(thing->name);
        free(TAKE_VALUE(thing, thing->hh.next));
    }
    free(graph->by_tid);
    free(graph->vertices);
    free(graph->edges);
    free(graph->wanted);
    *graph = (Graph){0};
}

size_t graph_find_task(const Graph *graph, pid_t tid) {
    const TaskPosition *found = bsearch(&tid, graph->by_tid, graph->task_count, sizeof(TaskPosition), compare_pids);
    return found ? found->position : NO_VERTEX;
}

size_t graph_add_thing(Graph *graph, const Vertex *thing) {
    assert(thing->kind != NODE_TASK && thing->name);
    ThingPosition *known;
    HASH_FIND(hh, graph->by_key, &thing->key, sizeof(thing->key), known);
    if (known)
        return known->position;

    known = NEW(ThingPosition);
    *known = (ThingPosition){.key = thing->key, .position = graph->count, .name = xstrdup(thing->name)};
    HASH_ADD(hh, graph->by_key, key, sizeof(known->key), known);
    Vertex *vertex = ARRAY_PUSH(graph->vertices, graph->count);
    *vertex = *thing;
    vertex->name = known->name;
    return known->position;
}

void graph_add_edge(Graph *graph, size_t from, Edge edge) {
    Vertex *vertex = &graph->vertices[from];
    if (vertex->edge_count == 0)
        vertex->first_edge = graph->edge_count;
    assert(edge.to < graph->count && vertex->first_edge + vertex->edge_count == graph->edge_count);
    vertex->edge_count++;
    *ARRAY_PUSH(graph->edges, graph->edge_count) = edge;
}

const Edge *graph_edge_to_task(const Graph *graph, size_t from) {
    const Vertex *vertex = &graph->vertices[from];
    for (size_t i = vertex->first_edge; i < vertex->first_edge + vertex->edge_count; i++)
        if (graph->edges[i].to < graph->task_count)
            return &graph->edges[i];
    return NULL;
}

size_t graph_follow(const Graph *graph, size_t from, EdgeKind kind) {
    const Vertex *vertex = &graph->vertices[from];
    for (size_t i = vertex->first_edge; i < vertex->first_edge + vertex->edge_count; i++)
        if (graph->edges[i].kind == kind)
            return graph->edges[i].to;
    return NO_VERTEX;
}

Node graph_find_root(const Graph *graph) {
    const Vertex *root = NULL;
    FOREACH(vertex, graph->vertices, graph->count)
        if (vertex->state != NODE_UNKNOWN && (!root || vertex->depth > root->depth))
            root = vertex;
    if (!root)
        return (Node){0};

    Node node = {.kind = root->kind, .name = xstrdup(root->name), .state = root->state, .certainty = root->certainty};
    if (root->reading)
        node.readings = measurements_copy(&root->reading->values);
    return node;
}
