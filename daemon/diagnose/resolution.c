#include "diagnose/resolution.h"

Vertex *resolution_vertex(const Resolution *resolution) {
    return &resolution->graph->vertices[resolution->from];
}

const Reading *resolution_ask(Resolution *resolution, ReadingKind kind, const char *subject) {
    if (!resolution->readings)
        return NULL;
    const Reading *reading = readings_find(resolution->readings, kind, subject);
    if (reading)
        return is_missing(reading->missing) ? NULL : reading;

    Graph *graph = resolution->graph;
    *ARRAY_PUSH(graph->wanted, graph->wanted_count) = (WantedReading){kind, subject, resolution->from};
    return NULL;
}

void resolution_link(Resolution *resolution, Certainty certainty, Vertex thing) {
    const Vertex *from = resolution_vertex(resolution);
    thing.certainty = MIN(from->certainty, certainty);
    thing.depth = from->depth + 1;
    if (!thing.key)
        thing.key = hash_string(hash_u64(HASH_SEED, thing.kind), thing.name);
    size_t to = graph_add_thing(resolution->graph, &thing);
    graph_add_edge(resolution->graph, resolution->from, (Edge){resolution->edge, certainty, to});
}

Vertex vertex_of_resource(const Resource *resource) {
    /* This key is also that of the incident in state.json, so a restart across an upgrade relies on it. */
    Vertex vertex = {.kind = NODE_FILESYSTEM,
                     .certainty = CERTAINTY_MEASURED,
                     .key = hash_string(HASH_SEED, resource_identity(resource)),
                     .name = resource->mount ?: resource_identity(resource),
                     .resource = resource};
    if (!resource->mount && resource->device) {
        vertex.kind = NODE_DEVICE;
        vertex.name = resource->device;
    }
    return vertex;
}
