#include <inttypes.h>
#include <sys/sysmacros.h>

#include "base/word_list.h"
#include "host/host_files.h"
#include "host/mount_cache.h"
#include "probe/readers.h"

#define MAX_MOUNTSTATS_BYTES ((size_t)32 * 1024 * 1024)
#define MAX_PROCESSES 32768
/* A server opens /dev/fuse early. */
#define FIRST_DESCRIPTORS 32
#define MAX_SERVERS_NAMED 3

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
 *         WRITE: OPERATIONS TRANSMISSIONS TIMEOUTS ... */
static void count_line(char *line, NfsCounters *counters) {
    line += strspn(line, " \t");
    const char *key = strsep(&line, ":");
    uint64_t numbers[7] = {0};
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
    } else if (*key >= 'A' && *key <= 'Z' && text_read_numbers(line, numbers, 3) == 3) {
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

static bool read_nfs_counters(const EvidenceQuery *query, pid_t pid, NfsCounters *ret) {
    AUTO(free) char *path = xasprintf("proc/%d/mountstats", pid);
    AUTO(buffer_done) Buffer text = {0};
    return read_file_at(query->root_fd, path, MAX_MOUNTSTATS_BYTES, &text) >= 0 &&
           nfs_counters_parse(buffer_string(&text), query->resource.mount, query->resource.source, ret);
}

void evidence_of_nfs(const EvidenceQuery *query, EvidenceMemory *memory, HostEvidence *facts) {
    NfsCounters nfs;
    if (!read_nfs_counters(query, query->pid, &nfs) && !read_nfs_counters(query, 1, &nfs))
        return;
    uint64_t values[] = {nfs.sent, nfs.received, nfs.connects, nfs.timeouts};
    /* Counters that went back belong to a new mount. */
    bool changes = memory->read_mono != 0;
    for (size_t i = 0; i < ELEMENTS(values); i++)
        changes &= values[i] >= memory->counters[i];
    for (size_t i = 0; i < ELEMENTS(values); i++) {
        uint64_t before = TAKE_VALUE(memory->counters[i], values[i]);
        values[i] -= changes ? before : 0;
    }

    AUTO(buffer_done) Buffer line = {0};
    buffer_printf(&line, "%" PRIu64 " requests sent, %" PRIu64 " replies, %" PRIu64 " connects, %" PRIu64 " timeouts ",
                  values[0], values[1], values[2], values[3]);
    if (changes)
        buffer_printf(&line, "in the last %s", format_duration(usec_between(memory->read_mono, query->now_mono)).text);
    else
        buffer_printf(&line, "so far (%s)", nfs.options);
    facts_add(facts, "nfs", line.data);
}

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

/* "sshfs[812] (T, stopped)". Returns false for a process whose descriptors may be locked by an exec that hangs. */
static bool describe_process(int root_fd, const char *pid, Buffer *out) {
    AUTO(free) char *status = host_read(root_fd, "proc/%s/status", pid);
    const char *name = status ? startswith(status, "Name:\t") : NULL, *state = name ? strstr(name, "\nState:\t") : NULL;
    if (!state)
        return false;
    state += strlen("\nState:\t");
    buffer_printf(out, "%.*s[%s] in state %.*s", (int)MIN(strcspn(name, "\n"), 32), name, pid,
                  (int)strcspn(state, "\n"), state);
    uint64_t threads = 0;
    return *state != 'D' || (text_find_number(status, "Threads:", &threads) && threads > 1);
}

static void append_servers(int root_fd, uint64_t connection, Buffer *line) {
    AUTO(strings_done) Strings pids = host_list(root_fd, MAX_PROCESSES, "proc"), possible = {0};
    FOREACH(pid, pids.items, pids.count) {
        AUTO(buffer_done) Buffer process = {0};
        if (**pid < '1' || **pid > '9' || !describe_process(root_fd, *pid, &process))
            continue;
        Serves serves = process_serves(root_fd, *pid, connection);
        if (serves == SERVES_SURELY) {
            buffer_printf(line, "the server is %s", process.data);
            return;
        }
        if (serves == SERVES_MAYBE)
            strings_add(&possible, process.data);
    }
    for (size_t i = 0; i < possible.count && possible.count <= MAX_SERVERS_NAMED; i++)
        buffer_printf(line, "%s%s", i > 0 ? ", or " : "the server is probably ", possible.items[i]);
}

void evidence_of_fuse(const EvidenceQuery *query, EvidenceMemory *memory, HostEvidence *facts) {
    const MountTable *table =
        query->pid ? mount_cache_task(query->root_fd, query->pid, query->pid, NULL, NULL, query->now_mono)
                   : mount_cache_host(query->root_fd, query->now_mono);
    const Mount *mount = mounts_find_path(table, query->resource.mount);
    if (!mount || !streq(mount->point, query->resource.mount) || !startswith(mount->fstype, "fuse"))
        return;
    /* The kernel's own form of the device number. */
    uint64_t connection = (uint64_t)major(mount->device) << 20 | minor(mount->device);
    AUTO(free) char *waiting = host_read(query->root_fd, "sys/fs/fuse/connections/%" PRIu64 "/waiting", connection);
    AUTO(buffer_done) Buffer line = {0};
    if (waiting) {
        buffer_printf(&line, "requests waiting on connection %" PRIu64 ": %.20s", connection, waiting);
        facts_add(facts, "fuse", line.data);
        buffer_truncate(&line, 0);
    }
    if (!memory->read_mono)
        append_servers(query->root_fd, connection, &line);
    if (line.length > 0)
        facts_add(facts, "fuse", line.data);
}
