#include "probe/read_fuse.h"

#include <inttypes.h>
#include <sys/sysmacros.h>

#include "host/host_files.h"
#include "probe/cmdline.h"
#include "probe/mount_resource.h"
#include "probe/server_choice.h"

/* A server opens /dev/fuse early. */
#define FIRST_DESCRIPTORS 32

typedef struct FuseSearch {
    int root_fd;
    pid_t pid;
    uint64_t connection;
    bool may_serve; /* it has /dev/fuse open, and before Linux 6.16 nothing says for which mount */
} FuseSearch;

static bool is_the_connection(const char *fd, const char *target, void *userdata) {
    FuseSearch *search = userdata;
    if (!streq(target, "/dev/fuse"))
        return false;
    AUTO(free) char *info = host_read(search->root_fd, "proc/%d/fdinfo/%s", search->pid, fd);
    uint64_t number;
    bool is_told = text_find_number(info, "fuse_connection:", &number);
    search->may_serve |= !is_told;
    return is_told && number == search->connection;
}

/* The number of the mount's connection, which is the kernel's own form of its device number. */
static bool find_connection(int root_fd, const ReadingRequest *request, uint64_t *ret) {
    const Mount *mount = mount_of_request(root_fd, request);
    if (mount)
        *ret = (uint64_t)major(mount->device) << 20 | minor(mount->device);
    return mount;
}

void read_fuse(int root_fd, const ReadingRequest *request, Reading *reading) {
    uint64_t connection, waiting;
    if (!find_connection(root_fd, request, &connection))
        return;
    AUTO(free) char *text = host_read(root_fd, "sys/fs/fuse/connections/%" PRIu64 "/waiting", connection);
    if (text_read_numbers(text, &waiting, 1) != 1)
        return;
    reading_set(reading, MEASURE_CONNECTION, (double)connection);
    reading_set(reading, MEASURE_WAITING, (double)waiting);
}

static bool has_argument(int root_fd, pid_t pid, const char *mount) {
    AUTO(buffer_done) Buffer text = {0};
    cmdline_read(root_fd, pid, pid, NULL, &text);
    bool found = false;
    for (size_t at = 0; at < text.length; at += strlen(text.data + at) + 1) {
        const char *rest = startswith(text.data + at, mount);
        found |= rest && (!*rest || streq(rest, "/"));
    }
    if (text.data)
        explicit_bzero(text.data, text.length);
    return found;
}

void read_fuse_server(int root_fd, const ReadingRequest *request, Reading *reading) {
    uint64_t connection;
    if (!find_connection(root_fd, request, &connection))
        return;
    const char *mount = resource_host_mount(&request->resource);
    AUTO(processes_done) Processes all = processes_list(root_fd), possible = {0}, named = {0};
    FOREACH(status, all.items, all.count) {
        if (named.count > 0 && process_may_hang_in_exec(status))
            break;
        FuseSearch search = {root_fd, status->pid, connection, false};
        if (process_find_descriptor(root_fd, status->pid, FIRST_DESCRIPTORS, is_the_connection, &search)) {
            server_choose(reading, &(Processes){status, 1}, CERTAINTY_MEASURED);
            return;
        }
        if (!search.may_serve || startswith(status->comm, "fusermount"))
            continue;
        *ARRAY_PUSH(possible.items, possible.count) = *status;
        if (has_argument(root_fd, status->pid, mount))
            *ARRAY_PUSH(named.items, named.count) = *status;
    }
    server_choose(reading, named.count > 0 ? &named : &possible, CERTAINTY_LIKELY);
}
