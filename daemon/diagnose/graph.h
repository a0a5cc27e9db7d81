/* The wait graph: tasks, the things that they wait on, and typed edges between them. resolvers.h builds one. It borrows
 * its tasks, resources and readings. Pure. */
#pragma once

#include "model/node.h"
#include "model/reading.h"
#include "model/task.h"

#define NO_VERTEX SIZE_MAX

typedef struct Edge {
    EdgeKind kind;
    Certainty certainty;
    size_t to;
} Edge;

/* A node in its place in the graph. */
typedef struct Vertex {
    NodeKind kind;
    NodeState state;
    Certainty certainty; /* of the edges by which it was first reached */
    unsigned depth;      /* the number of those edges */
    uint64_t key;        /* of a thing: the same for the same thing in any sample and any run */
    const char *name;    /* of a thing */
    Task *task;
    const Resource *resource; /* of a filesystem */
    const Reading *reading;   /* the one that says most about it, or NULL */
    uint32_t first_edge, edge_count;
} Vertex;

/* A reading that a resolver asked for and did not get. */
typedef struct WantedReading {
    ReadingKind kind;
    const char *subject;
    size_t vertex; /* the one that asked */
} WantedReading;

/* The tasks are the first vertices, in the order of their list. */
typedef struct Graph {
    Vertex *vertices;
    size_t count, task_count;
    Edge *edges;
    size_t edge_count;
    WantedReading *wanted;
    size_t wanted_count;

    struct TaskPosition *by_tid;
    struct ThingPosition *by_key;
} Graph;

/* A vertex for each task, and no edge. */
Graph graph_make(const TaskList *tasks);
void graph_done(Graph *graph);
#define graph_done_cleanup graph_done

/* NO_VERTEX if it is not there. */
size_t graph_find_task(const Graph *graph, pid_t tid);
/* Adds a thing with a copy of its name, unless one with its key is there. It may move all vertices in memory. */
size_t graph_add_thing(Graph *graph, const Vertex *thing);
/* All edges from one vertex must be added before any from another. The first is the one that its chain follows. */
void graph_add_edge(Graph *graph, size_t from, Edge edge);

/* The edge to the task that this vertex waits for, or NULL. */
const Edge *graph_edge_to_task(const Graph *graph, size_t from);
/* Where its first edge of this kind leads, or NO_VERTEX. */
size_t graph_follow(const Graph *graph, size_t from, EdgeKind kind);

/* The root: the deepest vertex that is at fault, which need not be the deepest of all. Gives no node if none is known
 * to be. The caller frees it with node_done(). */
Node graph_find_root(const Graph *graph);
