#include "probe/read_process.h"

#include "host/block_device.h"
#include "host/cgroup_names.h"
#include "host/mount_cache.h"
#include "host/proc_parse.h"
#include "host/processes.h"
#include "probe/mount_resource.h"
#include "scan/collector.h"

#define MAX_DEVICES 1024
#define MAX_DESCRIPTORS 256
#define MAX_LOOKED_AT 256
#define MAX_USERS 48
#define LEAST_BYTES 65536

static double sum_io(int root_fd, pid_t pid, const char *first_key, const char *second_key) {
    AUTO(free) char *text = host_read(root_fd, "proc/%d/io", pid);
    uint64_t first = 0, second = 0;
    if (!text_find_number(text, first_key, &first))
        return -1;
    if (second_key)
        text_find_number(text, second_key, &second);
    return (double)(first + second);
}

void read_process(int root_fd, const ReadingRequest *request, Reading *reading) {
    AUTO(free) char *text = host_read(root_fd, "proc/%d/status", request->pid);
    ProcStatus status;
    uint64_t tracer;
    if (!text || proc_parse_status(text, &status) < 0)
        return;
    reading_add_dependency(reading, &(Dependency){.name = status.comm, .pid = status.pid, .state = status.state});
    if (text_find_number(text, "TracerPid:", &tracer) && tracer)
        reading_set(reading, MEASURE_TRACER, (double)tracer);
    reading_set(reading, MEASURE_TRANSFERRED_BYTES, sum_io(root_fd, request->pid, "rchar:", "wchar:"));
}

usec_t process_age(int root_fd, pid_t pid) {
    AUTO(free) char *text = host_read(root_fd, "proc/%d/stat", pid);
    ProcStat stat;
    if (!text || proc_parse_stat(text, &stat) < 0)
        return 0;
    return usec_between(ticks_to_usec(stat.start_ticks), clock_now(CLOCK_BOOTTIME));
}

static void add_names(Strings *devices, const Strings *names, const char *prefix) {
    FOREACH(name, names->items, names->count)
        if (startswith(*name, prefix) && devices->count < MAX_DEVICES && !strings_have(devices, *name))
            strings_add(devices, *name);
}

/* The device, its partitions, and all that is built on these. */
static Strings list_devices_above(int root_fd, const char *name) {
    Strings devices = {0};
    strings_add(&devices, name);
    for (size_t i = 0; i < devices.count; i++) {
        AUTO(strings_done) Strings entries = host_list(root_fd, MAX_DEVICES, "sys/class/block/%s", devices.items[i]);
        AUTO(strings_done)
        Strings holders = host_list(root_fd, MAX_DEVICES, "sys/class/block/%s/holders", devices.items[i]);
        add_names(&devices, &entries, devices.items[i]);
        add_names(&devices, &holders, "");
    }
    return devices;
}

typedef struct UseSearch {
    int root_fd;
    const Strings *devices;
    const MountTable *own, *host;
    bool only_writers;
    pid_t pid;
} UseSearch;

static bool is_open_for_writing(const UseSearch *search, const char *fd) {
    AUTO(free) char *info = host_read(search->root_fd, "proc/%d/fdinfo/%s", search->pid, fd);
    return fdinfo_access_mode(info) > O_RDONLY;
}

static bool is_on_the_devices(const char *fd, const char *target, void *userdata) {
    const UseSearch *search = userdata;
    if (*target != '/')
        return false;
    AUTO(free) char *device = block_device_from_path(search->root_fd, target);
    const Mount *mount = device ? NULL : mount_of_file(search->own, search->host, target);
    if (mount)
        device = mount_device_name(search->root_fd, mount);
    return device && strings_have(search->devices, device) &&
           (!search->only_writers || is_open_for_writing(search, fd));
}

typedef struct User {
    ProcStatus *status;
    double bytes;
} User;

static int heaviest_first(const void *a, const void *b) {
    const User *x = a, *y = b;
    return (x->bytes < y->bytes) - (x->bytes > y->bytes);
}

Dependency *reading_add_user(int root_fd, Reading *reading, const ProcStatus *status) {
    pid_t pid = status->pid;
    AUTO(task_unref) Task *task = task_new();
    AUTO(free) char *cgroups = host_read(root_fd, "proc/%d/cgroup", pid);
    cgroup_parse(cgroups ?: "", task);
    return reading_add_dependency(
        reading, &(Dependency){.name = (char *)status->comm, .pid = pid, .detail = (char *)task_owner(task)});
}

static void add_user(int root_fd, const User *user, Reading *reading) {
    pid_t pid = user->status->pid;
    Dependency *added = reading_add_user(root_fd, reading, user->status);
    measurements_set(&added->values, MEASURE_TRANSFERRED_BYTES, user->bytes);
    measurements_set(&added->values, MEASURE_AGE_US, (double)process_age(root_fd, pid));
}

void read_io_users(int root_fd, const ReadingRequest *request, Reading *reading) {
    AUTO(processes_done) Processes all = processes_list(root_fd);
    AUTO(free) User *users = xcalloc(all.count, sizeof(User));
    for (size_t i = 0; i < all.count; i++)
        users[i] =
            (User){&all.items[i], sum_io(root_fd, all.items[i].pid,
                                         "write_bytes:", request->action == ACTION_FILLED ? NULL : "read_bytes:")};
    qsort(users, all.count, sizeof(User), heaviest_first);

    usec_t now_mono = clock_now(CLOCK_MONOTONIC);
    AUTO(strings_done) Strings devices = list_devices_above(root_fd, request->names.items[0]);
    UseSearch search = {root_fd, &devices, .host = mount_cache_host(root_fd, now_mono),
                        .only_writers = request->action == ACTION_FILLED};
    FOREACH(user, users, MIN(all.count, MAX_LOOKED_AT)) {
        if (user->bytes < LEAST_BYTES || reading->dependency_count == MAX_USERS)
            break;
        pid_t pid = search.pid = user->status->pid;
        AUTO(free) char *namespace = host_read_link(root_fd, "proc/%d/ns/mnt", pid);
        search.own = mount_cache_task(root_fd, pid, pid, namespace, NULL, now_mono);
        if (process_find_descriptor(root_fd, pid, MAX_DESCRIPTORS, is_on_the_devices, &search))
            add_user(root_fd, user, reading);
    }
}
