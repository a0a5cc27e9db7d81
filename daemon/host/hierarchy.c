#include "host/hierarchy.h"

#include "base/file.h"
#include "host/mount_cache.h"

#define MAX_STAT_BYTES 16384

/* A controller that is mounted as version 1 is missing from version 2. */
Hierarchy hierarchy_find(int root_fd, const char *controller_v1) {
    const MountTable *host = mount_cache_host(root_fd, clock_now(CLOCK_MONOTONIC));
    Hierarchy found = {.root_fd = root_fd};
    FOREACH(mount, host->items, host->count) {
        AUTO(free) char *option = streq(mount->fstype, "cgroup") ? mount_option(mount, controller_v1) : NULL;
        unsigned version = option ? 1 : streq(mount->fstype, "cgroup2") ? 2 : 0;
        if (version && (!found.version || version < found.version) && streq(mount->root, "/")) {
            string_replace(&found.mount, mount->point);
            found.version = version;
        }
    }
    return found;
}

char *hierarchy_read(const Hierarchy *hierarchy, const char *cgroup, const char *file) {
    AUTO(free) char *path = xasprintf(".%s%s/%s", hierarchy->mount, cgroup, file);
    AUTO(buffer_done) Buffer text = {0};
    return read_file_at(hierarchy->root_fd, path, MAX_STAT_BYTES, &text) < 0 ? NULL : buffer_take(&text);
}

/* 0::/system.slice/backup.service
 * 4:cpu,cpuacct:/docker/3f4e5d6c7b8a */
char *hierarchy_cgroup_of(const Hierarchy *hierarchy, const char *controller_v1, const char *text) {
    AUTO(free) char *copy = xstrdup(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        for (const char *name; line && (name = strsep(&controllers, ","));)
            if (streq(name, hierarchy->version == 1 ? controller_v1 : ""))
                return xstrdup(line);
    }
    return NULL;
}
