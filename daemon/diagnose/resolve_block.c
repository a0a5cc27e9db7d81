#include "diagnose/resolve_block.h"

#include "diagnose/device_verdict.h"

void resolve_disk(Resolution *resolution) {
    const char *device = resolution->thing->resource->device;
    if (device)
        resolution_link(resolution, CERTAINTY_MEASURED, NODE_DEVICE, device);
}

void resolve_lower_devices(Resolution *resolution) {
    const Reading *reading = resolution_ask(resolution, READING_DEVICE, resolution->thing->subject);
    if (!reading)
        return;
    judge_device(resolution, reading);
    FOREACH(lower, reading->dependencies, reading->dependency_count)
        resolution_link(resolution, lower->certainty, NODE_DEVICE, lower->name);
}

bool is_working_device(const Resolution *resolution, const char *prefix) {
    const Thing *device = resolution->thing;
    const char *number = startswith(device->subject, prefix);
    if (!number || number[strspn(number, "0123456789")])
        return false;
    const Reading reading = {.values = device->node.readings};
    /* Without debugfs, a flush may be in flight unseen. */
    bool may_flush = device->awaited && cause_in(resolution->origin->task->cause, TRAIT_AWAITS_REQUESTS);
    return may_flush || reading_has_requests(&reading) || reading_gain(&reading, MEASURE_COMPLETED) > 0;
}

void resolve_backing_file(Resolution *resolution) {
    if (!is_working_device(resolution, "loop"))
        return;
    const Reading *file = resolution_ask(resolution, READING_BACKING_FILE, resolution->thing->subject);
    if (file && file->dependency_count > 0)
        resolution_link_resource(resolution, file->dependencies->certainty, &file->dependencies->resource);
}
