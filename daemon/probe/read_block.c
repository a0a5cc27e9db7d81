#include "probe/read_block.h"

#include "base/word_list.h"
#include "host/block_device.h"

#define MAX_LOWER_DEVICES 16
#define MAX_LISTED_DEVICES 1024
#define MAX_NOTABLE_DEVICES 8

static void add_lower_devices(int root_fd, Reading *reading) {
    AUTO(free) char *disk = block_device_disk(root_fd, reading->subject);
    AUTO(strings_done)
    Strings members = host_list(root_fd, MAX_LOWER_DEVICES, "sys/class/block/%s/slaves", reading->subject);
    if (!streq(disk, reading->subject))
        reading_add_dependency(reading, &(Dependency){.name = disk, .certainty = CERTAINTY_MEASURED});
    FOREACH(name, members.items, members.count)
        reading_add_dependency(reading, &(Dependency){.name = *name, .certainty = CERTAINTY_MEASURED});
}

static void add_driver_state(int root_fd, Reading *reading) {
    AUTO(free) char *state = host_read(root_fd, "sys/class/block/%s/device/state", reading->subject);
    if (state && *state && !name_in(state, "running live"))
        reading->driver_state = TAKE_PTR(state);
    AUTO(free) char *degraded = host_read(root_fd, "sys/class/block/%s/md/degraded", reading->subject);
    uint64_t count;
    if (text_read_numbers(degraded, &count, 1) == 1)
        measurements_set(&reading->values, MEASURE_MEMBERS_MISSING, (double)count);
}

static Reading *read_device(int root_fd, const char *name, Readings *out) {
    Reading *reading = readings_add(out, READING_DEVICE, name);
    BlockState state = block_device_state(root_fd, name);
    if (!state.known)
        return reading;
    measurements_set(&reading->values, MEASURE_SUSPENDED, state.suspended);
    measurements_set(&reading->values, MEASURE_READS_IN_FLIGHT, (double)state.reading);
    measurements_set(&reading->values, MEASURE_WRITES_IN_FLIGHT, (double)state.writing);
    measurements_set(&reading->values, MEASURE_COMPLETED, (double)state.completed);
    add_driver_state(root_fd, reading);

    AUTO(free) char *path = block_device_path(root_fd, name);
    if (startswith(path, "/dev/mapper/"))
        reading->label = TAKE_PTR(path);
    return reading;
}

void read_block_device(int root_fd, const ReadingRequest *request, Readings *out) {
    if (request->subject) {
        add_lower_devices(root_fd, read_device(root_fd, request->subject, out));
        return;
    }
    AUTO(strings_done) Strings names = host_list(root_fd, MAX_LISTED_DEVICES, "sys/block");
    for (size_t i = 0; i < names.count && out->count < MAX_NOTABLE_DEVICES; i++) {
        AUTO(readings_done) Readings one = {0};
        if (device_reading_is_notable(read_device(root_fd, names.items[i], &one)))
            readings_add_copy(out, one.items);
    }
}
