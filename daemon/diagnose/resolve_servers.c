#include "diagnose/resolve_servers.h"

void resolve_network_server(Resolution *resolution) {
    const Resource *resource = resolution_vertex(resolution)->resource;
    const Reading *reading = NULL;
    if (resource_has_type(resource, "nfs"))
        reading = resolution_ask(resolution, READING_NFS, resource_identity(resource));

    /* The source of a FUSE mount is whatever its server chose to call it. */
    AUTO(free) char *server = resource_has_type(resource, "fuse") ? NULL : source_server(resource->source);
    if (server)
        resolution_link(resolution, CERTAINTY_MEASURED,
                        (Vertex){.kind = NODE_SERVER, .name = server, .reading = reading});
}

void resolve_fuse_server(Resolution *resolution) {
    const Resource *resource = resolution_vertex(resolution)->resource;
    if (!resource->mount || !resource_has_type(resource, "fuse"))
        return;
    const Reading *queue = resolution_ask(resolution, READING_FUSE, resource->mount);
    const Reading *servers = resolution_ask(resolution, READING_FUSE_SERVER, resource->mount);
    if (!servers || servers->dependency_count != 1)
        return;

    const Dependency *server = servers->dependencies;
    AUTO(free) char *name = xasprintf("%s[%d]", server->name, server->pid);
    NodeState state = server->state == 'T' ? NODE_STOPPED : NODE_UNKNOWN;
    resolution_link(resolution, server->certainty,
                    (Vertex){.kind = NODE_PROCESS, .name = name, .state = state, .reading = queue});
}
