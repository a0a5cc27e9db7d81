#include "diagnose/graph.h"

typedef struct TaskPosition {
    pid_t tid; /* first, for compare_pids() */
    uint32_t position;
} TaskPosition;

Graph graph_make(const TaskList *tasks) {
    size_t count = tasks->count;
    Graph graph = {.task_count = count, .by_tid = xcalloc(count, sizeof(TaskPosition))};
    for (size_t i = 0; i < count; i++) {
        ARRAY_PUSH(graph.vertices, graph.count)->task = tasks->items[i];
        graph.by_tid[i] = (TaskPosition){tasks->items[i]->tid, i};
    }
    qsort(graph.by_tid, count, sizeof(TaskPosition), compare_pids);
    return graph;
}

void graph_done(Graph *graph) {
    for (size_t i = graph->task_count; i < graph->count; i++) {
        Thing *thing = graph->vertices[i].thing;
        node_done(&thing->node);
        free(thing->subject);
        free(thing);
    }
    free(graph->by_tid);
    free(graph->vertices);
    free(graph->edges);
    free(graph->readings);
    *graph = (Graph){0};
}

size_t graph_find_task(const Graph *graph, pid_t tid) {
    const TaskPosition *found = bsearch(&tid, graph->by_tid, graph->task_count, sizeof(TaskPosition), compare_pids);
    return found ? found->position : NO_VERTEX;
}

size_t graph_find_thing(const Graph *graph, uint64_t key) {
    for (size_t i = graph->task_count; i < graph->count; i++)
        if (graph->vertices[i].thing->key == key)
            return i;
    return NO_VERTEX;
}

Thing *graph_add_thing(Graph *graph) {
    Vertex *vertex = ARRAY_PUSH(graph->vertices, graph->count);
    return vertex->thing = NEW(Thing);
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
