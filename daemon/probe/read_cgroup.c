#include "probe/read_cgroup.h"

#include <dirent.h>
#include <sys/sysmacros.h>

#include "host/block_device.h"
#include "host/hierarchy.h"

#define MAX_CGROUPS 8192
#define MAX_LIMITED 256
/* Version 1 has a number near 2^63 for no limit. */
#define NO_LIMIT (UINT64_C(1) << 60)

static const struct {
    Measure measure;
    const char *key, *file_v1;
} io_limits[] = {
    {MEASURE_RBPS, " rbps=", "blkio.throttle.read_bps_device"},
    {MEASURE_WBPS, " wbps=", "blkio.throttle.write_bps_device"},
    {MEASURE_RIOPS, " riops=", "blkio.throttle.read_iops_device"},
    {MEASURE_WIOPS, " wiops=", "blkio.throttle.write_iops_device"},
};

/* The rest of the line that starts with the device's number, or NULL. */
static char *read_device_line(const Hierarchy *hierarchy, const char *cgroup, const char *file, dev_t device) {
    AUTO(free) char *text = hierarchy_read(hierarchy, cgroup, file);
    AUTO(free) char *number = xasprintf("%u:%u", major(device), minor(device));
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (startswith(line, number) && line[strlen(number)] == ' ')
            return xstrdup(line + strlen(number));
    return NULL;
}

/* 254:16 rbps=max wbps=65536 riops=max wiops=max, or in version 1 a file for each with 254:16 65536 */
static Measurements read_limits_on(const Hierarchy *hierarchy, const char *cgroup, dev_t device) {
    Measurements values = {0};
    AUTO(free) char *line = hierarchy->version == 2 ? read_device_line(hierarchy, cgroup, "io.max", device) : NULL;
    for (size_t i = 0; i < ELEMENTS(io_limits); i++) {
        AUTO(free)
        char *own = hierarchy->version == 1 ? read_device_line(hierarchy, cgroup, io_limits[i].file_v1, device) : NULL;
        const char *key = line ? strstr(line, io_limits[i].key) : NULL;
        uint64_t limit;
        if (text_read_numbers(key ? key + strlen(io_limits[i].key) : own, &limit, 1) == 1)
            measurements_set(&values, io_limits[i].measure, (double)limit);
    }
    return values;
}

static void add_if_limited(const Hierarchy *hierarchy, const char *cgroup, dev_t device, Reading *reading) {
    Measurements values = read_limits_on(hierarchy, cgroup, device);
    if (values.count == 0)
        return;
    measurements_set(&values, MEASURE_MAJOR, major(device));
    measurements_set(&values, MEASURE_MINOR, minor(device));
    measurements_set(&values, MEASURE_VERSION, hierarchy->version);
    /* Version 1 throttles no writeback. */
    AUTO(free) char *memory = hierarchy->version == 2 ? hierarchy_read(hierarchy, cgroup, "memory.stat") : NULL;
    uint64_t bytes;
    if (text_find_number(memory, "file_writeback ", &bytes))
        measurements_set(&values, MEASURE_WRITEBACK_BYTES, (double)bytes);
    AUTO(free) char *directory = xasprintf("%s%s", hierarchy->mount, cgroup);
    reading_add_dependency(reading, &(Dependency){.name = *cgroup ? (char *)cgroup : "/",
                                                  .certainty = CERTAINTY_MEASURED,
                                                  .detail = directory,
                                                  .values = values});
    measurements_done(&values);
}

static void add_children(const Hierarchy *hierarchy, const char *cgroup, Strings *all) {
    AUTO(free)
    char *enabled = hierarchy->version == 2 ? hierarchy_read(hierarchy, cgroup, "cgroup.subtree_control") : NULL;
    if (hierarchy->version == 2 && !(enabled && strstr(enabled, "io")))
        return;
    AUTO(free) char *path = xasprintf(".%s%s", hierarchy->mount, cgroup);
    struct dirent **entries = NULL;
    int count = scandirat(hierarchy->root_fd, path, &entries, NULL, NULL);
    for (int i = 0; i < count; i++) {
        AUTO(free) struct dirent *entry = entries[i];
        if (entry->d_type == DT_DIR && *entry->d_name != '.' && all->count < MAX_CGROUPS)
            *ARRAY_PUSH(all->items, all->count) = xasprintf("%s/%s", cgroup, entry->d_name);
    }
    free(entries);
}

void read_io_limits(int root_fd, const ReadingRequest *request, Reading *reading) {
    /* A partition can have no limit of its own. */
    AUTO(free) char *disk = block_device_disk(root_fd, request->subject);
    dev_t device = streq(disk, request->subject) ? block_device_number(root_fd, disk) : 0;
    if (!device)
        return;
    Hierarchy hierarchy = hierarchy_find(root_fd, "blkio");
    AUTO(free) char *mount = hierarchy.mount;
    AUTO(strings_done) Strings all = {0};
    strings_add(&all, "");
    for (size_t i = 0; mount && i < all.count && reading->dependency_count < MAX_LIMITED; i++) {
        add_if_limited(&hierarchy, all.items[i], device, reading);
        add_children(&hierarchy, all.items[i], &all);
    }
    if (reading->dependency_count > 0)
        reading_set(reading, MEASURE_CGROUPS, (double)reading->dependency_count);
}

/* Where each value is: a whole file, or the sum of the lines of one that start with these keys. */
static const struct MemoryValue {
    unsigned version;
    Measure measure;
    const char *file, *keys[2];
} memory_values[] = {
    {2, MEASURE_USED_BYTES, "memory.current", {""}},
    {2, MEASURE_HIGH_BYTES, "memory.high", {""}},
    {2, MEASURE_MAX_BYTES, "memory.max", {""}},
    {2, MEASURE_HIGH_EVENTS, "memory.events.local", {"high "}},
    {2, MEASURE_MAX_EVENTS, "memory.events.local", {"max "}},
    {2, MEASURE_REFAULTS, "memory.stat", {"workingset_refault_file ", "workingset_refault_anon "}},
    {2, MEASURE_RECLAIMED, "memory.stat", {"pgsteal "}},
    {1, MEASURE_USED_BYTES, "memory.usage_in_bytes", {""}},
    {1, MEASURE_MAX_BYTES, "memory.limit_in_bytes", {""}},
    {1, MEASURE_MAX_EVENTS, "memory.failcnt", {""}},
    {1, MEASURE_REFAULTS, "memory.stat", {"total_pgmajfault ", "total_workingset_refault_file "}},
    {1, MEASURE_RECLAIMED, "memory.stat", {"total_pgpgout "}},
};

void read_memory_limit(int root_fd, const ReadingRequest *request, Reading *reading) {
    Hierarchy hierarchy = hierarchy_find(root_fd, "memory");
    AUTO(free) char *mount = hierarchy.mount;
    if (!mount)
        return;
    reading->label = xasprintf("%s%s", mount, request->subject);
    reading_set(reading, MEASURE_VERSION, hierarchy.version);
    FOREACH(value, memory_values, ELEMENTS(memory_values)) {
        /* The statistics are dear, and say nothing of a cgroup with no limit. */
        bool is_limited = reading_has(reading, MEASURE_HIGH_BYTES) || reading_has(reading, MEASURE_MAX_BYTES);
        if (value->version != hierarchy.version || (*value->keys[0] && !is_limited))
            continue;
        AUTO(free) char *text = hierarchy_read(&hierarchy, request->subject, value->file);
        FOREACH(key, value->keys, ELEMENTS(value->keys)) {
            uint64_t number;
            if (*key && text_find_number(text, *key, &number) && number < NO_LIMIT)
                reading_set(reading, value->measure, reading_value(reading, value->measure) + (double)number);
        }
    }
}
