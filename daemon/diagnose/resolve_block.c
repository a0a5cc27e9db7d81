#include "diagnose/resolve_block.h"

void resolve_disk(Resolution *resolution) {
    const char *device = resolution_vertex(resolution)->resource->device;
    if (device)
        resolution_link(resolution, CERTAINTY_MEASURED, (Vertex){.kind = NODE_DEVICE, .name = device});
}

void resolve_lower_devices(Resolution *resolution) {
    Vertex *device = resolution_vertex(resolution);
    const Reading *reading = device->reading = resolution_ask(resolution, READING_DEVICE, device->name);
    if (!reading)
        return;
    if (reading_value(reading, MEASURE_SUSPENDED) > 0)
        device->state = NODE_SUSPENDED;
    FOREACH(lower, reading->dependencies, reading->dependency_count)
        resolution_link(resolution, lower->certainty, (Vertex){.kind = NODE_DEVICE, .name = lower->name});
}
