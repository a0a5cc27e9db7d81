#include "model/reading_text.h"

#include "model/task.h"

#define LARGE_KIB (10 * 1024)

static void put_separator(Buffer *out) {
    buffer_puts(out, out->length > 0 ? ", " : "");
}

static bool has(const Reading *reading, Measure measure) {
    return measurements_have(&reading->values, measure);
}

static TimeText span_of_counters(const Reading *reading) {
    return format_duration((usec_t)reading_value(reading, MEASURE_SPAN_US));
}

/* dm-0 (/dev/mapper/data) is suspended: 0 reads and 3 writes in flight, 0 completed in the last 30s */
static void describe_device(const Reading *reading, Buffer *out) {
    buffer_puts(out, reading->subject);
    if (reading->label)
        buffer_printf(out, " (%.60s)", reading->label);
    if (reading_value(reading, MEASURE_SUSPENDED) > 0)
        buffer_puts(out, " is suspended");
    buffer_printf(out, ": %.0f reads and %.0f writes in flight", reading_value(reading, MEASURE_READS_IN_FLIGHT),
                  reading_value(reading, MEASURE_WRITES_IN_FLIGHT));
    if (reading->driver_state)
        buffer_printf(out, ", state %.20s", reading->driver_state);
    if (reading_value(reading, MEASURE_MEMBERS_MISSING) > 0)
        buffer_printf(out, ", members missing: %.0f", reading_value(reading, MEASURE_MEMBERS_MISSING));
    if (has(reading, MEASURE_SPAN_US))
        buffer_printf(out, ", %.0f completed in the last %s", reading_value(reading, MEASURE_COMPLETED),
                      span_of_counters(reading).text);
}

/* 112 requests sent, 110 replies, 3 connects, 1 timeouts so far (vers=4.2,hard,proto=tcp) */
static void describe_nfs(const Reading *reading, Buffer *out) {
    buffer_printf(out, "%.0f requests sent, %.0f replies, %.0f connects, %.0f timeouts ",
                  reading_value(reading, MEASURE_SENT), reading_value(reading, MEASURE_REPLIES),
                  reading_value(reading, MEASURE_CONNECTS), reading_value(reading, MEASURE_TIMEOUTS));
    if (has(reading, MEASURE_SPAN_US))
        buffer_printf(out, "in the last %s", span_of_counters(reading).text);
    else
        buffer_printf(out, "so far (%s)", reading->label);
}

static void describe_fuse(const Reading *reading, Buffer *out) {
    buffer_printf(out, "requests waiting on connection %.0f: %.0f", reading_value(reading, MEASURE_CONNECTION),
                  reading_value(reading, MEASURE_WAITING));
}

/* the server is probably sshfs[40] in state T (stopped), or s3fs[52] in state S (sleeping) */
static void describe_fuse_server(const Reading *reading, Buffer *out) {
    FOREACH(server, reading->dependencies, reading->dependency_count) {
        if (out->length > 0)
            buffer_puts(out, ", or ");
        else
            buffer_puts(out, server->certainty == CERTAINTY_MEASURED ? "the server is " : "the server is probably ");
        buffer_printf(out, "%s[%d] in state %s", server->name, server->pid, task_state_text(server->state));
    }
}

static void describe_message(const Reading *reading, Buffer *out) {
    buffer_puts(out, reading->label);
}

static void describe_load(const Reading *reading, Buffer *out) {
    buffer_printf(out, "%.2f %.2f %.2f", reading_value(reading, MEASURE_LOAD_1), reading_value(reading, MEASURE_LOAD_5),
                  reading_value(reading, MEASURE_LOAD_15));
}

/* io 93% (full 80%), cpu 2% over 10s */
static void describe_pressure(const Reading *reading, Buffer *out) {
    static const struct {
        Measure some, full;
    } rows[] = {{MEASURE_IO, MEASURE_IO_FULL}, {MEASURE_MEMORY, MEASURE_MEMORY_FULL}, {MEASURE_CPU, MEASURE_CPU_FULL}};
    FOREACH(row, rows, ELEMENTS(rows)) {
        if (!has(reading, row->some))
            continue;
        put_separator(out);
        buffer_printf(out, "%s %.0f%%", measure_name(row->some), reading_value(reading, row->some));
        if (reading_value(reading, row->full) >= 1)
            buffer_printf(out, " (full %.0f%%)", reading_value(reading, row->full));
    }
    buffer_puts(out, " over 10s");
}

/* 512 MiB dirty, 12 KiB under writeback, 2048 MiB available */
static void describe_memory(const Reading *reading, Buffer *out) {
    static const struct {
        Measure measure;
        const char *label;
    } rows[] = {
        {MEASURE_DIRTY_KIB, "dirty"}, {MEASURE_WRITEBACK_KIB, "under writeback"}, {MEASURE_AVAILABLE_KIB, "available"}};
    FOREACH(row, rows, ELEMENTS(rows)) {
        if (!has(reading, row->measure))
            continue;
        unsigned long long kib = (unsigned long long)reading_value(reading, row->measure);
        put_separator(out);
        if (kib >= LARGE_KIB)
            buffer_printf(out, "%llu MiB %s", kib / 1024, row->label);
        else
            buffer_printf(out, "%llu KiB %s", kib, row->label);
    }
}

/* Linux 6.1.0-9, tainted: PWO */
static void describe_version(const Reading *reading, Buffer *out) {
    static const char letters[] = "PFSRMBUDAWCIOELKXTNJ";
    buffer_printf(out, "Linux %s", reading->label);
    if (!has(reading, MEASURE_TAINT))
        return;
    uint64_t taint = (uint64_t)reading_value(reading, MEASURE_TAINT);
    buffer_puts(out, taint ? ", tainted: " : ", not tainted");
    for (size_t bit = 0; bit < 64; bit++)
        if (taint >> bit & 1)
            buffer_putc(out, bit < strlen(letters) ? letters[bit] : '?');
}

static const struct {
    const char *name;
    void (*describe)(const Reading *reading, Buffer *out);
} kinds[READING_OTHER] = {
    [READING_DEVICE] = {"device", describe_device},
    [READING_NFS] = {"nfs", describe_nfs},
    [READING_FUSE] = {"fuse", describe_fuse},
    [READING_FUSE_SERVER] = {"fuse", describe_fuse_server},
    [READING_MESSAGE] = {"kernel", describe_message},
    [READING_LOAD] = {"load", describe_load},
    [READING_PRESSURE] = {"pressure", describe_pressure},
    [READING_MEMORY] = {"memory", describe_memory},
    [READING_VERSION] = {"version", describe_version},
};

void reading_describe(Reading *reading) {
    assert(reading->kind < READING_OTHER);
    AUTO(buffer_done) Buffer text = {0};
    if (is_missing(reading->missing))
        buffer_printf(&text, "not read: %s", reading->missing.reason);
    else
        kinds[reading->kind].describe(reading, &text);
    string_replace(&reading->name, kinds[reading->kind].name);
    string_replace(&reading->text, buffer_string(&text));
}

ReadingKind reading_kind_from_name(const char *name) {
    ReadingKind kind = 0;
    while (kind < READING_OTHER && !streq(kinds[kind].name, name))
        kind++;
    return kind;
}
