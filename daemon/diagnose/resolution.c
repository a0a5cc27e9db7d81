#include "diagnose/resolution.h"

#define MAX_THINGS 256

const Reading *resolution_request(Resolution *resolution, const ReadingRequest *request) {
    Graph *graph = resolution->graph;
    const Reading *reading = survey_ask(resolution->survey, request);
    if (!reading) {
        graph->awaits_readings = true;
        return NULL;
    }
    bool is_listed = false;
    FOREACH(listed, graph->readings, graph->reading_count)
        is_listed |= *listed == reading;
    if (!is_listed)
        *ARRAY_PUSH(graph->readings, graph->reading_count) = reading;
    if (!is_missing(reading->missing))
        return reading;
    if (resolution->thing)
        resolution->thing->stands_in = true;
    return NULL;
}

const Reading *resolution_ask(Resolution *resolution, ReadingKind kind, const char *subject) {
    ReadingRequest request = {.kind = kind, .subject = (char *)subject};
    const Resource *resource = resolution->thing ? resolution->thing->resource : NULL;
    if (resource)
        request.resource = *resource;
    if (resource == resolution->origin->resource)
        request.pid = resolution->origin->witness;
    return resolution_request(resolution, &request);
}

Motion resolution_motion(const Resolution *resolution, const Reading *reading) {
    if (!reading || !reading_has(reading, MEASURE_STILL_US))
        return MOTION_STILL;
    return survey_motion(resolution->survey, reading, MEASURE_STILL_US);
}

static Thing *link_by_key(Resolution *resolution, Certainty certainty, NodeKind kind, const char *name, uint64_t key) {
    Graph *graph = resolution->graph;
    const Thing *parent = resolution->thing;
    size_t known = graph_find_thing(graph, key);
    if (known != NO_VERTEX)
        graph_add_edge(graph, resolution->from, (Edge){resolution->edge, certainty, known});
    if (known != NO_VERTEX || graph->count - graph->task_count >= MAX_THINGS)
        return NULL;

    Thing *thing = graph_add_thing(graph);
    *thing = (Thing){
        .node = {.kind = kind, .name = xstrdup(name), .certainty = certainty},
        .key = key,
        .subject = xstrdup(name),
        .parent = parent,
    };
    if (parent) {
        thing->node.certainty = MIN(certainty, parent->node.certainty);
        thing->depth = parent->depth + 1;
        thing->awaited =
            parent->node.kind == NODE_DEVICE ? node_severity(&parent->node) >= SEVERITY_STALLED : parent->awaited;
    } else {
        thing->awaited = certainty == CERTAINTY_MEASURED;
    }
    graph_add_edge(graph, resolution->from, (Edge){resolution->edge, certainty, graph->count - 1});
    return thing;
}

Thing *resolution_link(Resolution *resolution, Certainty certainty, NodeKind kind, const char *identity) {
    return link_by_key(resolution, certainty, kind, identity, hash_string(hash_u64(HASH_SEED, kind), identity));
}

Thing *resolution_link_resource(Resolution *resolution, Certainty certainty, const Resource *resource) {
    if (!resource_identity(resource))
        return NULL;
    if (!resource->mount && resource->device)
        return resolution_link(resolution, certainty, NODE_DEVICE, resource->device);
    const char *name = resource_host_mount(resource) ?: resource_identity(resource);
    Thing *thing = link_by_key(resolution, certainty, NODE_FILESYSTEM, name, resource_key(resource));
    if (thing) {
        thing->resource = resource;
        thing->node.detail = xstrdup(resource->fstype);
    }
    return thing;
}

void resolution_blame_stillness(const Resolution *resolution, Thing *thing, Condition condition) {
    thing->node.condition = condition;
    thing->node.certainty = MIN(thing->node.certainty, survey_certainty(resolution->survey));
}

void thing_take_values(Thing *thing, const Reading *reading) {
    if (reading)
        measurements_fill(&thing->node.readings, &reading->values);
}
