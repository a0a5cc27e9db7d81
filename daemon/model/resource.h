/* The file, mount and device that a task waits on. Strings are owned, and NULL where unknown. Pure. */
#pragma once

#include "base/text.h"

typedef struct Resource {
    char *path, *mount, *fstype, *source;
    char *device;     /* the kernel's name for the block device ("dm-3", "sda1"), which ties kernel threads to mounts */
    char *host_mount; /* where the host has the filesystem, if `mount` is a container's name for it */
    char *volume;     /* its name in Kubernetes */
} Resource;

bool resource_is_empty(const Resource *resource);
void resource_assign(Resource *resource, const Resource *source);
void resource_done(Resource *resource);
/* For the way to or from a helper. The unpacked resource borrows its strings from the message. */
void resource_pack(const Resource *resource, Buffer *out);
Resource resource_unpack(Cursor *cursor);

/* The mount point as the host knows it, or NULL. */
static inline const char *resource_host_mount(const Resource *resource) {
    return resource->host_mount ?: resource->mount;
}

/* What names the filesystem or device, or NULL. A source such as "tmpfs" or "/dev/fuse" names none. */
const char *resource_identity(const Resource *resource);
/* A hash of that. It stands in state.json. */
uint64_t resource_key(const Resource *resource);
/* Whether the type of its filesystem starts like this: "nfs" for "nfs4" too. */
bool resource_has_type(const Resource *resource, const char *prefix);
/* Whether both name a filesystem or device, and not the same. */
bool resources_differ(const Resource *a, const Resource *b);

/* "nas1" of "nas1:/export" or "//nas1/share", "[fd00::1]" of "[fd00::1]:/export", and otherwise NULL. The caller frees
 * it. */
char *source_server(const char *source);
/* The device that a kernel thread is named after, as a kernel name or as "MAJOR:MINOR", or NULL. `*ret_cut` says that
 * the name may have lost its end. The caller frees it. */
char *kernel_thread_device(const char *name, bool *ret_cut);
