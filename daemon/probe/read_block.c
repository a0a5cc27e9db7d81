#include "probe/read_block.h"

#include <sys/sysmacros.h>

#include "base/word_list.h"
#include "host/block_device.h"
#include "host/mount_cache.h"
#include "probe/mount_resource.h"

#define MAX_LOWER_DEVICES 64
#define MAX_LISTED_DEVICES 4096
#define MAX_BUSY_DEVICES 16
#define MAX_IDLE_DEVICES 128
#define MAX_SUSPECT_MOUNTS 8
#define MAX_CONTROLLERS 64
#define MAX_QUEUES 256
#define SECTOR_BYTES 512

/* The columns of /sys/class/block/X/stat. */
enum {
    READS,
    READ_SECTORS = 2,
    READ_MS,
    WRITES,
    WRITE_SECTORS = 6,
    WRITE_MS,
    IN_FLIGHT,
    DISCARDS = 11,
    DISCARD_MS = 14,
    COLUMNS
};

static void add_lower_devices(int root_fd, Reading *reading) {
    AUTO(free) char *disk = block_device_disk(root_fd, reading->subject);
    AUTO(strings_done)
    Strings members = host_list(root_fd, MAX_LOWER_DEVICES, "sys/class/block/%s/slaves", reading->subject);
    if (!streq(disk, reading->subject))
        reading_add_dependency(reading, &(Dependency){.name = disk, .certainty = CERTAINTY_MEASURED});
    FOREACH(name, members.items, members.count)
        reading_add_dependency(reading, &(Dependency){.name = *name, .certainty = CERTAINTY_MEASURED});
}

static bool is_usual_state(const char *state) {
    return !*state || name_in(state, "running live");
}

/* An NVMe namespace with several paths belongs to a subsystem, and is cut off only if no controller of that is live. */
static char *read_driver_state(int root_fd, const char *name) {
    AUTO(free) char *state = host_read(root_fd, "sys/class/block/%s/device/state", name);
    AUTO(strings_done) Strings entries = {0};
    if (!state && startswith(name, "nvme"))
        entries = host_list(root_fd, MAX_CONTROLLERS, "sys/class/block/%s/device", name);
    FOREACH(entry, entries.items, entries.count) {
        char *other = host_read(root_fd, "sys/class/block/%s/device/%s/state", name, *entry);
        if (other && (!state || is_usual_state(other)))
            free(TAKE_VALUE(state, other));
        else
            free(other);
    }
    return state && !is_usual_state(state) ? TAKE_PTR(state) : NULL;
}

static void add_array_state(int root_fd, Reading *reading) {
    AUTO(free) char *level = host_read(root_fd, "sys/class/block/%s/md/level", reading->subject);
    if (!level)
        return;
    AUTO(free) char *degraded = host_read(root_fd, "sys/class/block/%s/md/degraded", reading->subject);
    uint64_t count;
    if (text_read_numbers(degraded, &count, 1) == 1)
        reading_set(reading, MEASURE_MEMBERS_MISSING, (double)count);
    /* "1024 / 409600", or "none". Unlike sync_action, it takes no lock in any kernel. */
    AUTO(free) char *progress = host_read(root_fd, "sys/class/block/%s/md/sync_completed", reading->subject);
    reading_set(reading, MEASURE_SYNCING, text_read_numbers(progress, &count, 1) == 1);
}

/* In Linux 6.1 no counter shows a flush, or the write that waits for one. debugfs lists the requests that the driver
 * has. */
static unsigned count_flushes(int root_fd, const char *name) {
    AUTO(strings_done) Strings entries = host_list(root_fd, MAX_QUEUES, "sys/kernel/debug/block/%s", name);
    unsigned count = 0;
    FOREACH(entry, entries.items, entries.count) {
        AUTO(free)
        char *requests =
            startswith(*entry, "hctx") ? host_read(root_fd, "sys/kernel/debug/block/%s/%s/busy", name, *entry) : NULL;
        count += requests && strstr(requests, ".op=FLUSH");
    }
    return count;
}

/* A discard is in flight as a write. `inflight` leaves out the requests that have not reached the driver. */
static void add_counters(int root_fd, const BlockState *state, Reading *reading) {
    AUTO(free) char *text = host_read(root_fd, "sys/class/block/%s/stat", reading->subject);
    uint64_t column[COLUMNS] = {0};
    text_read_numbers(text, column, COLUMNS);
    reading_set(reading, MEASURE_READS_IN_FLIGHT, (double)state->reading);
    reading_set(reading, MEASURE_WRITES_IN_FLIGHT, (double)state->writing);
    if (column[IN_FLIGHT] > 0 && state->reading + state->writing == 0)
        reading_set(reading, MEASURE_WAITING, (double)column[IN_FLIGHT]);
    reading_set(reading, MEASURE_COMPLETED, (double)(column[READS] + column[WRITES] + column[DISCARDS]));
    reading_set(reading, MEASURE_READS, (double)column[READS]);
    reading_set(reading, MEASURE_WRITES, (double)(column[WRITES] + column[DISCARDS]));
    reading_set(reading, MEASURE_READ_BYTES, (double)column[READ_SECTORS] * SECTOR_BYTES);
    reading_set(reading, MEASURE_WRITTEN_BYTES, (double)column[WRITE_SECTORS] * SECTOR_BYTES);
    reading_set(reading, MEASURE_BUSY_US, (double)(column[READ_MS] + column[WRITE_MS] + column[DISCARD_MS]) * MSEC);
}

static void add_state(int root_fd, Reading *reading) {
    BlockState state = block_device_state(root_fd, reading->subject);
    if (!state.known) {
        missing_assign(&reading->missing, MISSING(GONE, "/sys has no such device"));
        return;
    }
    reading_set(reading, MEASURE_SUSPENDED, state.suspended);
    add_counters(root_fd, &state, reading);
    add_array_state(root_fd, reading);
    reading->driver_state = read_driver_state(root_fd, reading->subject);
}

void read_block_device(int root_fd, const ReadingRequest *request, Reading *reading) {
    add_state(root_fd, reading);
    if (!is_missing(reading->missing) && !reading_has_requests(reading))
        reading_set(reading, MEASURE_WRITES_IN_FLIGHT, count_flushes(root_fd, request->subject));
    add_lower_devices(root_fd, reading);
    dev_t number = block_device_number(root_fd, request->subject);
    if (number) {
        reading_set(reading, MEASURE_MAJOR, major(number));
        reading_set(reading, MEASURE_MINOR, minor(number));
    }
    AUTO(free) char *path = block_device_path(root_fd, request->subject);
    if (startswith(path, "/dev/mapper/"))
        reading->label = TAKE_PTR(path);
}

/* Takes over the resource. */
static void add_resource(Reading *reading, Resource resource) {
    if (resource_identity(&resource))
        reading_add_dependency(reading, &(Dependency){.certainty = CERTAINTY_MEASURED, .resource = resource});
    resource_done(&resource);
}

void read_backing_file(int root_fd, const ReadingRequest *request, Reading *reading) {
    reading->label = block_device_backing_file(root_fd, request->subject);
    if (reading->label)
        add_resource(reading, resource_of_host_path(root_fd, reading->label));
}

/* Filename     Type        Size     Used  Priority
 * /dev/dm-1    partition   204796   7432  -2 */
void read_swap(int root_fd, const ReadingRequest *request, Reading *reading) {
    (void)request;
    AUTO(free) char *text = host_read(root_fd, "proc/swaps");
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        char *path = strsep(&line, " \t");
        uint64_t size_and_use[2];
        if (*path == '/' && line && text_read_numbers(line + strcspn(line, "0123456789"), size_and_use, 2) == 2 &&
            size_and_use[1] > 0)
            add_resource(reading, resource_of_host_path(root_fd, mounts_unescape(path)));
    }
}

static bool has_server(const Reading *reading, const char *server) {
    FOREACH(known, reading->dependencies, reading->dependency_count) {
        AUTO(free) char *other = source_server(known->resource.source);
        if (streq(other, server))
            return true;
    }
    return false;
}

void read_suspects(int root_fd, const ReadingRequest *request, Reading *reading) {
    (void)request;
    AUTO(strings_done) Strings names = host_list(root_fd, MAX_LISTED_DEVICES, "sys/block");
    size_t busy = 0, idle = 0;
    FOREACH(name, names.items, names.count) {
        AUTO(readings_done) Readings one = {0};
        add_state(root_fd, readings_add(&one, READING_DEVICE, *name));
        double completed = reading_value(one.items, MEASURE_COMPLETED);
        bool is_busy = reading_shows_busy_device(one.items) ||
                       (completed > 0 && idle < MAX_IDLE_DEVICES && count_flushes(root_fd, *name) > 0);
        if (is_busy ? busy++ >= MAX_BUSY_DEVICES : completed == 0 || idle++ >= MAX_IDLE_DEVICES)
            continue;
        add_resource(reading, resource_of_device(root_fd, *name));
        if (!is_busy)
            measurements_set(&reading->dependencies[reading->dependency_count - 1].values, MEASURE_COMPLETED,
                             completed);
    }

    size_t limit = reading->dependency_count + MAX_SUSPECT_MOUNTS;
    const MountTable *host = mount_cache_host(root_fd, clock_now(CLOCK_MONOTONIC));
    FOREACH(mount, host->items, host->count) {
        AUTO(free) char *server = name_in(mount->fstype, "nfs nfs4 cifs smb3") ? source_server(mount->source) : NULL;
        if (server && reading->dependency_count < limit && !has_server(reading, server))
            add_resource(reading, resource_of_mount(root_fd, mount, host, host));
    }
}
