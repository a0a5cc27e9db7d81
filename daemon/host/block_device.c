#include "host/block_device.h"

#include <sys/sysmacros.h>

#define MAX_DEVICES 16384

char *block_device_from_number(int root_fd, dev_t number) {
    if (major(number) == 0)
        return NULL;
    AUTO(free) char *link = host_read_link(root_fd, "sys/dev/block/%u:%u", major(number), minor(number));
    return link ? xstrdup(basename(link)) : NULL;
}

dev_t block_device_number(int root_fd, const char *name) {
    AUTO(free) char *text = *name && !strchr(name, '/') ? host_read(root_fd, "sys/class/block/%s/dev", name) : NULL;
    const char *colon = text ? strchr(text, ':') : NULL;
    return colon ? makedev(strtoul(text, NULL, 10), strtoul(colon + 1, NULL, 10)) : 0;
}

static char *find_mapped(int root_fd, const char *mapped_name) {
    AUTO(strings_done) Strings names = host_list(root_fd, MAX_DEVICES, "sys/class/block");
    FOREACH(name, names.items, names.count) {
        AUTO(free)
        char *other = startswith(*name, "dm-") ? host_read(root_fd, "sys/class/block/%s/dm/name", *name) : NULL;
        if (streq(other, mapped_name))
            return xstrdup(*name);
    }
    return NULL;
}

char *block_device_from_path(int root_fd, const char *path) {
    const char *node = startswith(path, "/dev/");
    if (!node)
        return NULL;
    if (startswith(node, "mapper/"))
        return find_mapped(root_fd, node + strlen("mapper/"));

    /* sysfs spells cciss/c0d0 as cciss!c0d0, and LVM maps my-vg/data as my--vg-data. */
    AUTO(buffer_done) Buffer name = {0}, volume = {0};
    for (const char *p = node; *p; p++) {
        buffer_putc(&name, *p == '/' ? '!' : *p);
        buffer_append(&volume, *p == '/' || *p == '-' ? "--" : p, *p == '-' ? 2 : 1);
    }
    if (block_device_number(root_fd, buffer_string(&name)))
        return buffer_take(&name);
    return strchr(node, '/') ? find_mapped(root_fd, buffer_string(&volume)) : NULL;
}

char *block_device_path(int root_fd, const char *name) {
    AUTO(free) char *mapped = startswith(name, "dm-") ? host_read(root_fd, "sys/class/block/%s/dm/name", name) : NULL;
    if (mapped)
        return xasprintf("/dev/mapper/%s", mapped);
    char *path = xasprintf("/dev/%s", name);
    for (char *mark; (mark = strchr(path, '!'));)
        *mark = '/';
    return path;
}

/* ../../devices/pci0000:00/0000:00:04.0/virtio1/block/vda/vda1 */
char *block_device_disk(int root_fd, const char *name) {
    AUTO(free) char *partition = host_read(root_fd, "sys/class/block/%s/partition", name);
    AUTO(free) char *link = partition ? host_read_link(root_fd, "sys/class/block/%s", name) : NULL;
    char *slash = link ? strrchr(link, '/') : NULL;
    if (slash)
        *slash = '\0';
    return xasprintf("%s", slash ? basename(link) : name);
}

char *block_device_backing_file(int root_fd, const char *name) {
    char *path = host_read(root_fd, "sys/class/block/%s/loop/backing_file", name);
    if (path && endswith(path, " (deleted)"))
        path[strlen(path) - strlen(" (deleted)")] = '\0';
    return path;
}

BlockState block_device_state(int root_fd, const char *name) {
    AUTO(free) char *in_flight = host_read(root_fd, "sys/class/block/%s/inflight", name);
    AUTO(free) char *suspended = host_read(root_fd, "sys/class/block/%s/dm/suspended", name);
    uint64_t requests[2] = {0};
    bool known = text_read_numbers(in_flight, requests, ELEMENTS(requests)) == ELEMENTS(requests);
    return (BlockState){known, streq(suspended, "1"), requests[0], requests[1]};
}
