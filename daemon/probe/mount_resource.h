/* Describes mounts and block devices as resources, in one way, so that those which are the same compare the same. These
 * BLOCK on sysfs and on the lock of the mount namespaces. The caller frees a resource. */
#pragma once

#include "host/mounts.h"
#include "model/reading_request.h"

/* The kernel's name for the block device of a mount, or NULL. */
char *mount_device_name(int root_fd, const Mount *mount);
/* `mount` is in one of the tables: a task's, and the first process's. They may be the same. */
Resource resource_of_mount(int root_fd, const Mount *mount, const MountTable *own, const MountTable *host);
/* From the kernel's name. */
Resource resource_of_device(int root_fd, const char *name);
/* The mount that takes what is written to a path of the namespace with the table `own`, or NULL. */
const Mount *mount_of_file(const MountTable *own, const MountTable *host, const char *path);
/* What holds the data of a file or a device node of the host. Empty if that is not known. */
Resource resource_of_host_path(int root_fd, const char *path);

/* The mount of the request's resource, as its process or else the host sees it, or NULL. It lasts as mount_cache.h
 * says. */
const Mount *mount_of_request(int root_fd, const ReadingRequest *request);
