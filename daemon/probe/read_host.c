#include <inttypes.h>

#include "host/block_device.h"
#include "probe/readers.h"
#include "probe/kernel_messages.h"

#define MAX_DEVICES 16
#define MAX_DEVICE_LINES 3
#define MAX_RECORD_BYTES 8192
#define MAX_RECORDS 200000

/* 41.20 12.90 4.40 3/812 9921 */
static void add_load(int root_fd, HostEvidence *facts) {
    AUTO(free) char *text = host_read(root_fd, "proc/loadavg");
    char *end = text;
    for (int i = 0; end && *end && i < 3; i++)
        end = strchrnul(end + 1, ' ');
    if (!end)
        return;
    *end = '\0';
    facts_add(facts, "load", text);
}

/* some avg10=93.10 avg60=40.02 avg300=10.11 total=123456
 * full avg10=80.00 avg60=31.50 avg300=8.20 total=100000 */
static void add_pressure(int root_fd, HostEvidence *facts) {
    static const char *const kinds[] = {"io", "memory", "cpu"};
    AUTO(buffer_done) Buffer line = {0};
    FOREACH(kind, kinds, ELEMENTS(kinds)) {
        AUTO(free) char *text = host_read(root_fd, "proc/pressure/%s", *kind);
        const char *some = text ? startswith(text, "some avg10=") : NULL;
        if (!some)
            continue;
        buffer_printf(&line, "%s%s %.0f%%", line.length ? ", " : "", *kind, strtod(some, NULL));
        const char *full = strstr(text, "full avg10=");
        double share = full ? strtod(strchr(full, '=') + 1, NULL) : 0;
        if (share >= 1)
            buffer_printf(&line, " (full %.0f%%)", share);
    }
    if (line.length == 0)
        return;
    buffer_puts(&line, " over 10s");
    facts_add(facts, "pressure", line.data);
}

static void add_memory(int root_fd, HostEvidence *facts) {
    static const struct {
        const char *key, *label;
    } rows[] = {{"Dirty:", "dirty"}, {"Writeback:", "under writeback"}, {"MemAvailable:", "available"}};
    AUTO(free) char *text = host_read(root_fd, "proc/meminfo");
    AUTO(buffer_done) Buffer line = {0};
    FOREACH(row, rows, ELEMENTS(rows)) {
        uint64_t kib;
        if (!text_find_number(text, row->key, &kib))
            continue;
        bool large = kib >= 10 * 1024;
        buffer_printf(&line, "%s%" PRIu64 " %s %s", line.length ? ", " : "", large ? kib / 1024 : kib,
                      large ? "MiB" : "KiB", row->label);
    }
    if (line.length > 0)
        facts_add(facts, "memory", line.data);
}

static void add_version(int root_fd, EvidenceMemory *memory, HostEvidence *facts) {
    static const char letters[] = "PFSRMBUDAWCIOELKXTNJ";
    AUTO(free) char *release = host_read(root_fd, "proc/sys/kernel/osrelease");
    AUTO(free) char *tainted = host_read(root_fd, "proc/sys/kernel/tainted");
    uint64_t taint = 0;
    bool known = text_read_numbers(tainted, &taint, 1) == 1;
    if (!release || (memory->read_mono && memory->counters[0] == taint))
        return;
    memory->counters[0] = taint;
    AUTO(buffer_done) Buffer line = {0};
    buffer_printf(&line, "Linux %s%s", release, !known ? "" : taint ? ", tainted: " : ", not tainted");
    for (size_t bit = 0; bit < 64; bit++)
        if (taint >> bit & 1)
            buffer_putc(&line, bit < strlen(letters) ? letters[bit] : '?');
    facts_add(facts, "version", line.data);
}

void evidence_of_host(const EvidenceQuery *query, EvidenceMemory *memory, HostEvidence *facts) {
    add_load(query->root_fd, facts);
    add_pressure(query->root_fd, facts);
    add_memory(query->root_fd, facts);
    add_version(query->root_fd, memory, facts);
}

static void add_name(Strings *names, const char *name) {
    FOREACH(other, names->items, names->count)
        if (streq(*other, name))
            return;
    if (names->count < MAX_DEVICES)
        strings_add(names, name);
}

/* The device, and those that it is built on. */
static Strings device_stack(int root_fd, const char *device) {
    Strings names = {0};
    strings_add(&names, device);
    for (size_t i = 0; i < names.count; i++) {
        AUTO(free) char *disk = block_device_disk(root_fd, names.items[i]);
        AUTO(strings_done) Strings lower = host_list(root_fd, MAX_DEVICES, "sys/class/block/%s/slaves", names.items[i]);
        add_name(&names, disk);
        FOREACH(name, lower.items, lower.count)
            add_name(&names, *name);
    }
    return names;
}

/* What the device's driver says, unless that is its usual word. */
static void append_driver_state(int root_fd, const char *name, Buffer *line) {
    static const struct {
        const char *file, *usual, *label;
    } rows[] = {{"device/state", "running live", "state"}, {"md/degraded", "0", "members missing:"}};
    FOREACH(row, rows, ELEMENTS(rows)) {
        AUTO(free) char *value = host_read(root_fd, "sys/class/block/%s/%s", name, row->file);
        if (value && !strstr(row->usual, value))
            buffer_printf(line, ", %s %.20s", row->label, value);
    }
}

void evidence_of_device(const EvidenceQuery *query, EvidenceMemory *memory, HostEvidence *facts) {
    const char *device = query->resource.device;
    /* With no device to go by, those that are suspended or busy are the next best thing. */
    AUTO(strings_done)
    Strings names = device ? device_stack(query->root_fd, device) : host_list(query->root_fd, 1024, "sys/block");
    FOREACH(name, names.items, names.count) {
        BlockState state = block_device_state(query->root_fd, *name);
        AUTO(free) char *path = block_device_path(query->root_fd, *name);
        AUTO(buffer_done) Buffer line = {0}, driver = {0};
        append_driver_state(query->root_fd, *name, &driver);
        bool is_own = streq(*name, device),
             notable = state.suspended || state.reading || state.writing || driver.length;
        if (!state.known || !(is_own || notable) || facts->names.count == MAX_DEVICE_LINES)
            continue;

        buffer_printf(&line, startswith(path, "/dev/mapper/") ? "%s (%.60s)" : "%s", *name, path);
        buffer_printf(&line, "%s: %" PRIu64 " reads and %" PRIu64 " writes in flight%s",
                      state.suspended ? " is suspended" : "", state.reading, state.writing, buffer_string(&driver));
        if (is_own && memory->read_mono && state.completed >= memory->counters[0])
            buffer_printf(&line, ", %" PRIu64 " completed in the last %s", state.completed - memory->counters[0],
                          format_duration(usec_between(memory->read_mono, query->now_mono)).text);
        if (is_own)
            memory->counters[0] = state.completed;
        facts_add(facts, "device", line.data);
    }
}

/* nas1:/export, [fd00::1]:/export, //nas1/share */
static Strings names_in_messages(const EvidenceQuery *query) {
    const char *source = query->resource.source ?: "";
    if (query->resource.device)
        return device_stack(query->root_fd, query->resource.device);
    Strings names = {0};
    const char *host = startswith(source, "//") ?: source + (*source == '[');
    const char *end = strchr(host, host == source + 2 ? '/' : *source == '[' ? ']' : ':');
    if (end)
        *ARRAY_PUSH(names.items, names.count) = xstrndup(host, end - host);
    return names;
}

void evidence_of_messages(const EvidenceQuery *query, EvidenceMemory *memory, HostEvidence *facts) {
    AUTO(close) int fd = openat(query->root_fd, "dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) {
        AUTO(free) char *reason = xasprintf("not read: %s", strerror(errno));
        if (!memory->read_mono)
            facts_add(facts, "kernel", reason);
        return;
    }
    AUTO(message_filter_done)
    MessageFilter filter = {query->cause, names_in_messages(query), query->onset_mono,
                            .next_sequence = memory->counters[0]};
    char record[MAX_RECORD_BYTES + 1];
    for (int i = 0; i < MAX_RECORDS; i++) {
        ssize_t length = read(fd, record, MAX_RECORD_BYTES);
        if (length < 0 && errno == EPIPE) /* records were overwritten */
            continue;
        if (length <= 0)
            break;
        record[length] = '\0';
        message_filter_feed(&filter, record);
    }
    memory->counters[0] = filter.next_sequence;
    FOREACH(line, filter.specific.items, filter.specific.count)
        facts_add(facts, "kernel", *line);
    FOREACH(line, filter.general.items, filter.general.count)
        facts_add(facts, "kernel", *line);
}
