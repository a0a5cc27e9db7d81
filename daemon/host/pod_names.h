/* Kubernetes' names, from the paths that the kubelet makes. Nothing here asks its API. */
#pragma once

#include "model/task.h"

/* Pure. The uid of the pod in a cgroup's path, or NULL. The caller frees it. */
char *pod_uid_of_cgroup(const char *cgroup);
/* Pure. Whether a path is within the volumes of a pod, and the name of that volume or NULL. The caller frees it. */
bool path_is_in_pod(const char *path);
char *pod_volume_name(const char *path);

/* Adds the names to the task's pod, which has its uid. BLOCKS on the filesystem of /var/log. */
void pod_read_names(int root_fd, Task *task);
