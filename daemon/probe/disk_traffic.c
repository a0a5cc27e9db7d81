#include "probe/disk_traffic.h"

#include "host/host_files.h"
#include "probe/readers.h"

#define MAX_LAYERS 8

/* The partitions and volumes of a disk compete for it. Below an array or a pool there is no one disk to go on to. */
static void read_lowest_device(const char *device, Readings *out) {
    AUTO(free) char *name = xstrdup(device);
    for (int layer = 0; name && layer < MAX_LAYERS; layer++) {
        readings_done(out);
        readers_read(HOST_ROOT, &(ReadingRequest){.kind = READING_DEVICE, .subject = name}, out);
        string_replace(&name, out->items->dependency_count == 1 ? out->items->dependencies->name : NULL);
    }
}

static int run_traffic(Job *job) {
    AUTO(readings_done) Readings readings = {0};
    read_lowest_device(cursor_string(&job->request), &readings);
    if (readings.count == 0 || is_missing(readings.items->missing))
        return -ENODEV;
    char *disk = readings.items->subject;
    readers_read(HOST_ROOT, &(ReadingRequest){.kind = READING_IO_USERS, .names = {&disk, 1}, .action = ACTION_FLOODED},
                 &readings);
    readings_pack(&readings, &job->reply);
    return 0;
}

static const JobKind traffic_job = {run_traffic, 3 * SEC, 0};

void disk_traffic_fetch(Pool *probes, const char *device, void (*on_reply)(int result, Cursor *reply, void *userdata),
                        void *userdata) {
    AUTO(buffer_done) Buffer request = {0};
    buffer_pack_string(&request, device);
    pool_submit(probes, &(JobOrder){.kind = &traffic_job,
                                    .target = 1,
                                    .last = true,
                                    .request = &request,
                                    .on_reply = on_reply,
                                    .userdata = userdata});
}

Readings disk_traffic_unpack(int result, Cursor *reply) {
    Readings readings = {0};
    if (result >= 0)
        readings_unpack(reply, &readings);
    return readings;
}
