#include "probe/read_nfs.h"

#include "base/word_list.h"
#include "host/host_files.h"
#include "host/mounts.h"

#define MAX_MOUNTSTATS_BYTES ((size_t)32 * 1024 * 1024)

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

static bool read_counters(int root_fd, pid_t pid, const Resource *resource, NfsCounters *ret) {
    AUTO(free) char *path = xasprintf("proc/%d/mountstats", pid);
    AUTO(buffer_done) Buffer text = {0};
    return read_file_at(root_fd, path, MAX_MOUNTSTATS_BYTES, &text) >= 0 &&
           nfs_counters_parse(buffer_string(&text), resource->mount, resource->source, ret);
}

void read_nfs(int root_fd, const ReadingRequest *request, Readings *out) {
    /* The process may be gone, and the first one may see the same export. */
    NfsCounters nfs;
    if (!read_counters(root_fd, request->pid, &request->resource, &nfs) &&
        !read_counters(root_fd, 1, &request->resource, &nfs))
        return;
    Reading *reading = readings_add(out, READING_NFS, request->subject);
    reading->label = xstrdup(nfs.options);
    measurements_set(&reading->values, MEASURE_SENT, (double)nfs.sent);
    measurements_set(&reading->values, MEASURE_REPLIES, (double)nfs.received);
    measurements_set(&reading->values, MEASURE_CONNECTS, (double)nfs.connects);
    measurements_set(&reading->values, MEASURE_TIMEOUTS, (double)nfs.timeouts);
}
