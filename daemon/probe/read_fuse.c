#include "probe/read_fuse.h"

#include <inttypes.h>
#include <sys/sysmacros.h>

#include "host/host_files.h"
#include "host/mount_cache.h"
#include "host/proc_parse.h"

#define MAX_PROCESSES 32768
/* A server opens /dev/fuse early. */
#define FIRST_DESCRIPTORS 32
#define MAX_SERVERS_NAMED 3

typedef enum Serves {
    SERVES_NOT,
    SERVES_MAYBE, /* it has /dev/fuse open, and before Linux 6.16 nothing says for which mount */
    SERVES_SURELY,
} Serves;

static Serves process_serves(int root_fd, const char *pid, uint64_t connection) {
    AUTO(strings_done) Strings fds = host_list(root_fd, FIRST_DESCRIPTORS, "proc/%s/fd", pid);
    Serves serves = SERVES_NOT;
    FOREACH(fd, fds.items, fds.count) {
        AUTO(free) char *target = host_read_link(root_fd, "proc/%s/fd/%s", pid, *fd);
        if (!streq(target, "/dev/fuse"))
            continue;
        AUTO(free) char *info = host_read(root_fd, "proc/%s/fdinfo/%s", pid, *fd);
        uint64_t number;
        if (!text_find_number(info, "fuse_connection:", &number))
            serves = SERVES_MAYBE;
        else if (number == connection)
            return SERVES_SURELY;
    }
    return serves;
}

/* The number of the mount's connection, which is the kernel's own form of its device number. */
static bool find_connection(int root_fd, const ReadingRequest *request, uint64_t *ret) {
    usec_t now_mono = clock_now(CLOCK_MONOTONIC);
    const MountTable *table = request->pid ? mount_cache_task(root_fd, request->pid, request->pid, NULL, NULL, now_mono)
                                           : mount_cache_host(root_fd, now_mono);
    const Mount *mount = mounts_find_path(table, request->subject);
    if (!mount || !streq(mount->point, request->subject) || !startswith(mount->fstype, "fuse"))
        return false;
    *ret = (uint64_t)major(mount->device) << 20 | minor(mount->device);
    return true;
}

void read_fuse(int root_fd, const ReadingRequest *request, Readings *out) {
    uint64_t connection, waiting;
    if (!find_connection(root_fd, request, &connection))
        return;
    AUTO(free) char *text = host_read(root_fd, "sys/fs/fuse/connections/%" PRIu64 "/waiting", connection);
    if (text_read_numbers(text, &waiting, 1) != 1)
        return;
    Reading *reading = readings_add(out, READING_FUSE, request->subject);
    measurements_set(&reading->values, MEASURE_CONNECTION, (double)connection);
    measurements_set(&reading->values, MEASURE_WAITING, (double)waiting);
}

/* A process that hangs in exec keeps its descriptors locked. It has one thread by then, and that is in D. */
static bool may_hang_in_exec(const ProcStatus *status) {
    return status->state == 'D' && status->threads <= 1;
}

static void add_server(Reading *reading, ProcStatus *status, Certainty certainty) {
    reading_add_dependency(reading, &(Dependency){status->comm, status->pid, status->state, certainty});
}

static Strings list_candidates(int root_fd, pid_t known) {
    if (!known)
        return host_list(root_fd, MAX_PROCESSES, "proc");
    Strings names = {0};
    *ARRAY_PUSH(names.items, names.count) = xasprintf("%d", known);
    return names;
}

void read_fuse_server(int root_fd, const ReadingRequest *request, Readings *out) {
    uint64_t connection;
    if (!find_connection(root_fd, request, &connection))
        return;
    Reading *reading = readings_add(out, READING_FUSE_SERVER, request->subject);
    AUTO(strings_done) Strings names = list_candidates(root_fd, request->server);
    ProcStatus possible[MAX_SERVERS_NAMED];
    size_t possible_count = 0;

    FOREACH(name, names.items, names.count) {
        pid_t pid;
        ProcStatus status;
        if (parse_pid(*name, &pid) < 0 || proc_read_status(root_fd, &status, "proc/%d/status", pid) < 0 ||
            may_hang_in_exec(&status))
            continue;
        Serves serves = process_serves(root_fd, *name, connection);
        if (serves == SERVES_SURELY) {
            add_server(reading, &status, CERTAINTY_MEASURED);
            return;
        }
        if (serves == SERVES_MAYBE && possible_count++ < MAX_SERVERS_NAMED)
            possible[possible_count - 1] = status;
    }
    for (size_t i = 0; possible_count <= MAX_SERVERS_NAMED && i < possible_count; i++)
        add_server(reading, &possible[i], CERTAINTY_LIKELY);
}
