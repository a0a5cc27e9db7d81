#include "probe/sleep/async_io.h"

#include "base/word_list.h"
#include "host/block_device.h"
#include "host/mount_cache.h"
#include "host/processes.h"
#include "host/thread_call.h"
#include "probe/mount_resource.h"
#include "probe/sleep/aio_requests.h"

#define MAX_DISKSTATS_BYTES ((size_t)8 << 20)
#define MAX_MAPS_BYTES ((size_t)16 << 20)
#define MAX_FDINFO_BYTES ((size_t)1 << 20)
#define MAX_DEVICES 1024
#define MAX_DESCRIPTORS 65536
#define MAX_THREADS 4096
#define MAX_REPLY_BYTES ((size_t)128 * 1024)
#define MAX_RING_REQUESTS (1 << 20)

/*  253  0 dm-0 1841 0 14728 96 12 0 96 4 2 100 100 ...: reads come first, writes fifth, and those in flight ninth. */
void busy_devices_read(int root_fd, Buffer *out) {
    AUTO(buffer_done) Buffer text = {0};
    read_file_at(root_fd, "proc/diskstats", MAX_DISKSTATS_BYTES, &text);
    for (char *rest = text.data, *line;
         (line = strsep(&rest, "\n")) && out->length < MAX_DEVICES * sizeof(BusyDevice);) {
        line += strspn(line, " 0123456789");
        const char *name = strsep(&line, " ");
        uint64_t counts[9];
        /* A suspended map holds its requests back before it counts them. */
        if (text_read_numbers(line, counts, ELEMENTS(counts)) < ELEMENTS(counts) ||
            (!counts[8] && !startswith(name, "dm-")))
            continue;
        AUTO(free) char *suspended = counts[8] ? NULL : host_read(root_fd, "sys/class/block/%s/dm/suspended", name);
        if (!counts[8] && !streq(suspended, "1"))
            continue;
        BlockState state = block_device_state(root_fd, name);
        BusyDevice device = {"", counts[0], counts[4], state.reading > 0, state.writing > 0, state.suspended};
        string_copy(device.name, sizeof(device.name), name);
        buffer_append(out, &device, sizeof(device));
    }
}

bool busy_device_stands_still(const BusyDevice *before, const BusyDevice *now) {
    bool no_reads = now->reads == before->reads, no_writes = now->writes == before->writes;
    return (before->is_reading && now->is_reading && no_reads) ||
           (before->is_writing && now->is_writing && no_writes) ||
           (before->is_suspended && now->is_suspended && no_reads && no_writes);
}

/* CachedSqHead:\t12\n ... CqTail:\t11\n ... PollList:\n  op=6, task_works=0\n */
bool ring_count_requests(const char *fdinfo, unsigned *ret_open, unsigned *ret_polling) {
    uint64_t taken, completed;
    if (!text_find_number(fdinfo, "SqHead:", &taken) || !text_find_number(fdinfo, "CqTail:", &completed))
        return false;
    *ret_open = (uint32_t)(taken - completed);
    *ret_polling = 0;
    for (const char *poll = strstr(fdinfo, "PollList:"); poll && (poll = strstr(poll + 1, "task_works="));)
        ++*ret_polling;
    /* A request that completes many times leaves more completions than there were requests. */
    return *ret_open < MAX_RING_REQUESTS;
}

/* What the descriptors of one process show. */
typedef struct AsyncUser {
    int root_fd;
    pid_t pid;
    const Strings *devices;
    const MountTable *own, *host;
    Resource resource; /* of a file on one of the devices, one for direct I/O if there is any */
    bool is_direct;
    bool has_busy_ring, has_unread_ring;
} AsyncUser;

static void note_ring(AsyncUser *user, const char *fd) {
    AUTO(free) char *path = xasprintf("proc/%d/fdinfo/%s", user->pid, fd);
    AUTO(buffer_done) Buffer info = {0};
    unsigned open, polling;
    if (read_file_at(user->root_fd, path, MAX_FDINFO_BYTES, &info) < 0 ||
        !ring_count_requests(buffer_string(&info), &open, &polling))
        user->has_unread_ring = true;
    else
        user->has_busy_ring |= open > polling;
}

static void note_file(AsyncUser *user, const char *fd, const char *path) {
    AUTO(free) char *device = block_device_from_path(user->root_fd, path);
    const Mount *mount = device ? NULL : mount_of_file(user->own, user->host, path);
    if (mount)
        device = mount_device_name(user->root_fd, mount);
    if (!device || !strings_have(user->devices, device))
        return;
    AUTO(free) char *info = host_read(user->root_fd, "proc/%d/fdinfo/%s", user->pid, fd);
    bool is_direct = fdinfo_flags(info) >= 0 && fdinfo_flags(info) & O_DIRECT;
    if (!resource_is_empty(&user->resource) && is_direct <= user->is_direct) {
        if (is_direct == user->is_direct && !streq(path, user->resource.path))
            string_replace(&user->resource.path, NULL);
        return;
    }
    resource_done(&user->resource);
    user->resource = mount ? resource_of_mount(user->root_fd, mount, user->own, user->host)
                           : resource_of_device(user->root_fd, device);
    user->resource.path = xstrdup(path);
    user->is_direct = is_direct;
}

static bool note_descriptor(const char *fd, const char *target, void *userdata) {
    if (streq(target, "anon_inode:[io_uring]"))
        note_ring(userdata, fd);
    else if (*target == '/')
        note_file(userdata, fd, target);
    return false;
}

static bool has_done_block_io(const AsyncUser *user) {
    AUTO(free) char *text = host_read(user->root_fd, "proc/%d/io", user->pid);
    uint64_t read = 0, written = 0;
    bool is_known = text_find_number(text, "read_bytes:", &read) && text_find_number(text, "write_bytes:", &written);
    return !is_known || read + written > 0;
}

static bool has_aio_context(const AsyncUser *user) {
    AUTO(free) char *path = xasprintf("proc/%d/maps", user->pid);
    AUTO(buffer_done) Buffer maps = {0};
    return read_file_at(user->root_fd, path, MAX_MAPS_BYTES, &maps) >= 0 && strstr(buffer_string(&maps), " /[aio]");
}

static void add_sleep(const AsyncUser *user, ThreadId thread, Certainty certainty, Buffer *out) {
    Sleep sleep = {.thread = thread,
                   .cause = CAUSE_ASYNC_IO,
                   .need = NEED_TO_GO_ON,
                   .resource = user->resource,
                   .certainty = certainty};
    if (out->length < MAX_REPLY_BYTES)
        sleep_pack(&sleep, out);
}

/* The threads that collect the completions stand for the requests. In an event loop that is the main thread. AIO is
 * asynchronous only for direct I/O. */
static void add_sleeps(const AsyncUser *user, const AsyncQuestion *question, AioCounter *counter, Buffer *out) {
    bool is_direct = user->is_direct && has_done_block_io(user);
    bool by_ring = user->has_busy_ring || (user->has_unread_ring && is_direct);
    AUTO(buffer_done) Buffer contexts = {0};
    bool is_counted = is_direct && question->may_use_bpf && aio_counter_read(counter, user->pid, &contexts) >= 0;
    bool by_aio = is_counted ? aio_contexts_have_requests(&contexts, 0) : is_direct;
    if (!by_ring && !by_aio)
        return;

    AUTO(thread_set_done) ThreadSet threads = process_threads(user->root_fd, user->pid, MAX_THREADS);
    size_t before = out->length;
    FOREACH(thread, threads.items, threads.count) {
        AUTO(thread_call_done) ThreadCall call = {0};
        if (thread_call_read(user->root_fd, *thread, &call) < 0)
            continue;
        bool collects_aio = by_aio && name_in(call.name, "io_*getevents*") &&
                            (!is_counted || aio_contexts_have_requests(&contexts, call.args[0]));
        if (collects_aio || (by_ring && streq(call.name, "io_uring_enter")))
            add_sleep(user, *thread, threads.count == 1 ? CERTAINTY_MEASURED : CERTAINTY_LIKELY, out);
    }
    if (out->length == before &&
        (by_ring || is_counted || (!thread_set_has(&question->memory_stuck, user->pid) && has_aio_context(user))))
        add_sleep(user, (ThreadId){user->pid, user->pid}, CERTAINTY_LIKELY, out);
}

void async_sleeps_read(int root_fd, const AsyncQuestion *question, Buffer *out) {
    usec_t now_mono = clock_now(CLOCK_MONOTONIC);
    AUTO(processes_done) Processes all = processes_list(root_fd);
    AUTO(aio_counter_done) AioCounter counter = {0};
    FOREACH(process, all.items, all.count) {
        pid_t pid = process->pid;
        if (thread_set_has(&question->in_exec, pid))
            continue;
        AUTO(free) char *namespace = host_read_link(root_fd, "proc/%d/ns/mnt", pid);
        AsyncUser user = {root_fd, pid, &question->devices,
                          .own = mount_cache_task(root_fd, pid, pid, namespace, NULL, now_mono),
                          .host = mount_cache_host(root_fd, now_mono)};
        process_find_descriptor(root_fd, pid, MAX_DESCRIPTORS, note_descriptor, &user);
        if (!resource_is_empty(&user.resource))
            add_sleeps(&user, question, &counter, out);
        resource_done(&user.resource);
    }
}
