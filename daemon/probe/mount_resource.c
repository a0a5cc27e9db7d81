#include "probe/mount_resource.h"

#include "host/block_device.h"
#include "host/mount_cache.h"
#include "host/pod_names.h"
#include "probe/resource_query.h"

/* btrfs hides its device behind a number of its own. */
char *mount_device_name(int root_fd, const Mount *mount) {
    char *name = block_device_from_number(root_fd, mount->device);
    return name || !mount_is_local(mount) ? name : block_device_from_path(root_fd, mount->source);
}

/* One name for a filesystem, however it was mounted. A bind mount of an NFS directory shows a longer source. */
static const char *remote_source(const Mount *mount, const MountTable *own, const MountTable *host) {
    const char *source = mount->source;
    const MountTable *tables[] = {host, own};
    FOREACH(table, tables, ELEMENTS(tables))
        FOREACH(other, (*table)->items, (*table)->count)
            if (other->device == mount->device && *other->source &&
                (path_within(source, other->source) ||
                 (endswith(other->source, "/") && startswith(source, other->source))))
                source = other->source;
    return source;
}

/* A filesystem may be mounted for several pods, and the host's mount of the same directory says most. */
static const Mount *find_host_mount(const Mount *mount, const MountTable *host) {
    const Mount *best = NULL;
    FOREACH(other, host->items, host->count) {
        if (other->device != mount->device)
            continue;
        if (streq(other->point, mount->point))
            return other;
        if (path_within(mount->root, other->root) &&
            (!best || strlen(other->root) > strlen(best->root) ||
             (streq(other->root, best->root) && streq(other->source, mount->source) && path_is_in_pod(other->point) &&
              !path_is_in_pod(best->point))))
            best = other;
    }
    return best ?: mounts_find_device(host, mount->device);
}

Resource resource_of_device(int root_fd, const char *name) {
    return (Resource){.device = xstrdup(name), .source = block_device_path(root_fd, name)};
}

Resource resource_of_mount(int root_fd, const Mount *mount, const MountTable *own, const MountTable *host) {
    AUTO(free) char *device = mount_device_name(root_fd, mount);
    Resource resource = device ? resource_of_device(root_fd, device) : (Resource){0};
    resource.mount = xstrdup(mount->point);
    resource.fstype = xstrdup(mount->fstype);
    if (!device && *mount->source)
        resource.source = xstrdup(remote_source(mount, own, host));

    const Mount *outer = find_host_mount(mount, host);
    if (outer && !streq(outer->point, mount->point))
        resource.host_mount = xstrdup(outer->point);
    /* An emptyDir is a directory of the kubelet's own filesystem. */
    resource.volume = pod_volume_name(resource_host_mount(&resource)) ?: pod_volume_name(mount->root);
    return resource;
}

/* A file in an overlay that is written lies in its upper layer. */
static const Mount *find_upper_layer(const Mount *overlay, const MountTable *host) {
    AUTO(free) char *upper = mount_option(overlay, "upperdir");
    return upper ? mounts_find_path(host, upper) : NULL;
}

const Mount *mount_of_file(const MountTable *own, const MountTable *host, const char *path) {
    const Mount *mount = mounts_find_path(own, path);
    return mount && streq(mount->fstype, "overlay") ? find_upper_layer(mount, host) : mount;
}

Resource resource_of_host_path(int root_fd, const char *path) {
    AUTO(free) char *device = block_device_from_path(root_fd, path);
    if (device)
        return resource_of_device(root_fd, device);
    const MountTable *host = mount_cache_host(root_fd, clock_now(CLOCK_MONOTONIC));
    const Mount *mount = mount_of_file(host, host, path);
    return mount ? resource_of_mount(root_fd, mount, host, host) : (Resource){0};
}

static const Mount *find_point(const MountTable *table, const char *point, const char *fstype) {
    const Mount *mount = point ? mounts_find_path(table, point) : NULL;
    return mount && streq(mount->point, point) && (!fstype || streq(mount->fstype, fstype)) ? mount : NULL;
}

const Mount *mount_of_request(int root_fd, const ReadingRequest *request) {
    const Resource *resource = &request->resource;
    usec_t now_mono = clock_now(CLOCK_MONOTONIC);
    const Mount *mount = NULL;
    if (request->pid && !resource->host_mount)
        mount = find_point(mount_cache_task(root_fd, request->pid, request->pid, NULL, NULL, now_mono), resource->mount,
                           resource->fstype);
    return mount ?: find_point(mount_cache_host(root_fd, now_mono), resource_host_mount(resource), resource->fstype);
}
