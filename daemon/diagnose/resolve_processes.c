#include "diagnose/resolve_processes.h"

#include "diagnose/resolve_block.h"

static void judge_running_server(Resolution *resolution, Thing *server, Motion motion) {
    const Origin *origin = resolution->origin;
    /* Below a device that completes nothing, there is no doubt about the requests. */
    if (server->parent->node.kind == NODE_DEVICE || origin->request_us >= origin->after_us)
        server->node.condition = CONDITION_SILENT_PROCESS;
    else if (motion == MOTION_MOVES)
        server->node.condition = CONDITION_SLOW_PROCESS;
    else if (motion == MOTION_UNDECIDED)
        server->undecided = true;
    else if (origin->waited_us > 0)
        resolution_blame_stillness(resolution, server, CONDITION_SILENT_PROCESS);
}

static Thing *link_process(Resolution *resolution, const Dependency *found) {
    AUTO(free) char *name = xasprintf("%s[%d]", found->name, found->pid);
    Thing *server = resolution_link(resolution, found->certainty, NODE_PROCESS, name);
    if (!server)
        return NULL;
    server->node.tid = found->pid;
    server->node.detail = xasprintf("%d", found->pid);
    server->stands_in = server->awaited;

    const Reading *reading =
        resolution_request(resolution, &(ReadingRequest){.kind = READING_PROCESS, .subject = name, .pid = found->pid});
    if (!reading || reading->dependency_count == 0)
        return server;
    thing_take_values(server, reading);
    Motion motion = resolution_motion(resolution, reading);
    char state = reading->dependencies->state;
    /* One that is being traced is stopped at most moments, and still gets on. */
    if (state_is_stopped(state) && motion != MOTION_MOVES)
        server->node.condition = state == 'T' ? CONDITION_STOPPED : CONDITION_TRACED;
    else if (server->awaited)
        judge_running_server(resolution, server, motion);
    return server;
}

void resolve_fuse_server(Resolution *resolution) {
    const Resource *resource = resolution->thing->resource;
    if (!resource->mount || !resource_has_type(resource, "fuse"))
        return;
    const Reading *queue = resolution_ask(resolution, READING_FUSE, resource->mount);
    const Reading *servers = resolution_ask(resolution, READING_FUSE_SERVER, resource->mount);
    Thing *server = servers && servers->dependency_count == 1 ? link_process(resolution, servers->dependencies) : NULL;
    thing_take_values(server ?: resolution->thing, queue);
}

void resolve_nbd_server(Resolution *resolution) {
    if (!is_working_device(resolution, "nbd"))
        return;
    const Reading *servers = resolution_ask(resolution, READING_NBD_SERVER, resolution->thing->subject);
    if (!servers || servers->dependency_count != 1)
        return;
    const Dependency *found = servers->dependencies;
    if (found->pid) {
        link_process(resolution, found);
        return;
    }
    Thing *server = resolution_link(resolution, found->certainty, NODE_SERVER, found->name);
    if (server && server->awaited)
        resolution_blame_stillness(resolution, server, CONDITION_NO_REPLY);
}
