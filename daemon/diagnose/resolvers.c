#include "diagnose/resolvers.h"

#include "diagnose/resolve_block.h"
#include "diagnose/resolve_servers.h"
#include "diagnose/resolve_tasks.h"

/* One for each kind of edge. A vertex gets its edges in the order of the kinds, and its chain follows the first. */
static const struct Resolver {
    NodeKind from;
    void (*resolve)(Resolution *resolution);
} resolvers[EDGE_KIND_COUNT] = {
    [EDGE_LOCK] = {NODE_TASK, resolve_stated_holder},
    [EDGE_MUTEX] = {NODE_TASK, resolve_holder},
    [EDGE_RWSEM] = {NODE_TASK, resolve_holder},
    [EDGE_VFORK] = {NODE_TASK, resolve_stated_holder},
    [EDGE_JOURNAL] = {NODE_TASK, resolve_holder},
    [EDGE_RESOURCE] = {NODE_TASK, resolve_resource},
    [EDGE_DISK] = {NODE_FILESYSTEM, resolve_disk},
    [EDGE_LOWER_DEVICE] = {NODE_DEVICE, resolve_lower_devices},
    [EDGE_NETWORK] = {NODE_FILESYSTEM, resolve_network_server},
    [EDGE_FUSE] = {NODE_FILESYSTEM, resolve_fuse_server},
};

/* A thing that a resolver adds goes to the end of the graph, and so gets its turn too. */
static void resolve_all(Resolution *resolution, bool tasks_only) {
    for (resolution->from = 0; resolution->from < resolution->graph->count; resolution->from++)
        for (resolution->edge = 0; resolution->edge < EDGE_KIND_COUNT; resolution->edge++) {
            const struct Resolver *resolver = &resolvers[resolution->edge];
            assert(resolver->resolve);
            if (resolver->from == resolution_vertex(resolution)->kind &&
                (!tasks_only || edge_is_between_tasks(resolution->edge)))
                resolver->resolve(resolution);
        }
    FOREACH(candidates, resolution->candidates, CAUSE_COUNT)
        task_list_done(&candidates->tasks);
}

Graph graph_as_stated(const TaskList *tasks) {
    Graph graph = graph_make(tasks);
    resolve_all(&(Resolution){.graph = &graph}, true);
    return graph;
}

Graph graph_of_tasks(const TaskList *tasks) {
    Graph graph = graph_make(tasks);
    resolve_all(&(Resolution){.graph = &graph, .may_infer = true}, false);
    return graph;
}

Graph graph_below(Task *task, const Resource *resource, const Readings *readings) {
    Graph graph = graph_make(&(TaskList){&task, task ? 1 : 0});
    if (resource_identity(resource)) {
        Vertex top = vertex_of_resource(resource);
        graph_add_thing(&graph, &top);
    }
    resolve_all(&(Resolution){.graph = &graph, .readings = readings}, false);
    return graph;
}
