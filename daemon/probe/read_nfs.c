#include "probe/read_nfs.h"

#include "base/word_list.h"
#include "host/host_files.h"
#include "probe/mount_resource.h"

#define MAX_MOUNTSTATS_BYTES ((size_t)32 * 1024 * 1024)
#define MAX_CLIENTS 1024
#define CLIENTS "sys/kernel/debug/sunrpc/rpc_clnt"

/* device nas1:/export mounted on /mnt/my\040backup with fstype nfs4 statvers=1.1
 * Returns 2 for the mount point, 1 for the source, else 0. */
static int match_mount(char *line, const char *point, const char *source) {
    char *words[8];
    FOREACH(word, words, ELEMENTS(words))
        *word = strsep(&line, " ");
    if (!words[7] || !name_in(words[7], "nfs nfs4"))
        return 0;
    return streq(mounts_unescape(words[4]), point) ? 2 : streq(mounts_unescape(words[1]), source);
}

static void keep_options(char *options, NfsCounters *counters) {
    AUTO(buffer_done) Buffer kept = {0};
    for (const char *option; (option = strsep(&options, ",\t "));)
        if (name_in(option, "vers=* hard soft softerr proto=*"))
            buffer_printf(&kept, "%s%s", kept.length ? "," : "", option);
    string_copy(counters->options, sizeof(counters->options), buffer_string(&kept));
}

/*  xprt:   tcp PORT BINDS CONNECTS CONNECT_TIME IDLE_TIME SENDS RECEIVES ...     one for each connection
 *  xprt:   udp PORT BINDS SENDS RECEIVES ...
 *  bytes:  READ WRITTEN DIRECT_READ DIRECT_WRITTEN READ_FROM_SERVER WRITTEN_TO_SERVER ...
 *         WRITE: OPERATIONS TRANSMISSIONS TIMEOUTS SENT RECEIVED QUEUE_MS ROUND_TRIP_MS EXECUTE_MS ... */
static void count_line(char *line, NfsCounters *counters) {
    line += strspn(line, " \t");
    const char *key = strsep(&line, ":");
    uint64_t numbers[8] = {0};
    if (!line)
        return;
    if (streq(key, "opts")) {
        keep_options(line, counters);
    } else if (streq(key, "xprt")) {
        line += strspn(line, " \t");
        bool udp = streq(strsep(&line, " "), "udp");
        text_read_numbers(line, numbers, ELEMENTS(numbers));
        counters->connects += udp ? 0 : numbers[2];
        counters->sent += numbers[udp ? 2 : 5];
        counters->received += numbers[udp ? 3 : 6];
    } else if (streq(key, "bytes")) {
        text_read_numbers(line, numbers, ELEMENTS(numbers));
        counters->data_bytes = numbers[4] + numbers[5];
    } else if (*key >= 'A' && *key <= 'Z' && text_read_numbers(line, numbers, ELEMENTS(numbers)) >= 3) {
        counters->operations += numbers[0];
        counters->execute_ms += numbers[7];
        counters->timeouts += numbers[2];
    }
}

bool nfs_counters_parse(const char *text, const char *point, const char *source, NfsCounters *ret) {
    AUTO(free) char *copy = xstrdup(text);
    int best = 0;
    bool inside = false;
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        if (startswith(line, "device ") || startswith(line, "no device ")) {
            int match = match_mount(line, point, source);
            inside = match > 0 && match >= best;
            if (inside) {
                best = match;
                *ret = (NfsCounters){0};
            }
        } else if (inside) {
            count_line(line, ret);
        }
    }
    return best > 0;
}

static bool read_counters(int root_fd, pid_t pid, const Resource *resource, NfsCounters *ret) {
    AUTO(free) char *path = xasprintf("proc/%d/mountstats", pid);
    AUTO(buffer_done) Buffer text = {0};
    return read_file_at(root_fd, path, MAX_MOUNTSTATS_BYTES, &text) >= 0 &&
           nfs_counters_parse(buffer_string(&text), resource->mount, resource->source, ret);
}

void read_nfs(int root_fd, const ReadingRequest *request, Reading *reading) {
    /* The process may be gone, and the first one may see the same export. */
    NfsCounters nfs;
    if (!read_counters(root_fd, request->pid, &request->resource, &nfs) &&
        !read_counters(root_fd, 1, &request->resource, &nfs))
        return;
    reading->label = xstrdup(nfs.options);
    reading_set(reading, MEASURE_SENT, (double)nfs.sent);
    reading_set(reading, MEASURE_REPLIES, (double)nfs.received);
    reading_set(reading, MEASURE_CONNECTS, (double)nfs.connects);
    reading_set(reading, MEASURE_TIMEOUTS, (double)nfs.timeouts);
    reading_set(reading, MEASURE_COMPLETED, (double)nfs.operations);
    reading_set(reading, MEASURE_BUSY_US, (double)nfs.execute_ms * MSEC);
    reading_set(reading, MEASURE_TRANSFERRED_BYTES, (double)nfs.data_bytes);
}

/* 24071 4080      0 0x3 0x8ab4d4c2     1500 rpc_default_ops [sunrpc] nfsv3 MKDIR a:call_status [sunrpc] q:xprt_pending
 * The oldest comes first. A call also waits in the queue "delayq" between two tries to connect. */
void nfs_calls_parse(const char *text, Reading *reading) {
    AUTO(free) char *copy = xstrdup(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        char *program = strstr(line, " nfsv"), *action = program ? strstr(program, " a:") : NULL;
        if (!action)
            continue;
        bool is_delayed = endswith(action, "q:delayq") && !strstr(action, "connect") && !strstr(action, "bind");
        reading_set(reading, MEASURE_WAITING, reading_value(reading, MEASURE_WAITING) + 1);
        reading_set(reading, MEASURE_DELAYED, reading_value(reading, MEASURE_DELAYED) + is_delayed);
        *action = '\0';
        if (!reading->label)
            reading->label = xstrdup(strrchr(program, ' ') + 1);
    }
}

void read_nfs_calls(int root_fd, const ReadingRequest *request, Reading *reading) {
    const Mount *mount = mount_of_request(root_fd, request);
    AUTO(free) char *address = mount ? mount_option(mount, "addr") : NULL;
    if (!address)
        return;
    AUTO(free) char *wanted = xasprintf("\naddr:  %s\n", address);
    AUTO(strings_done) Strings clients = host_list(root_fd, MAX_CLIENTS, CLIENTS);
    FOREACH(client, clients.items, clients.count) {
        AUTO(free) char *transport = host_read(root_fd, CLIENTS "/%s/xprt/info", *client);
        AUTO(free)
        char *calls = transport && strstr(transport, wanted) ? host_read(root_fd, CLIENTS "/%s/tasks", *client) : NULL;
        if (calls)
            nfs_calls_parse(calls, reading);
    }
}
