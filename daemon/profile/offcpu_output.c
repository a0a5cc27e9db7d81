#include "profile/offcpu_output.h"

#include <inttypes.h>

#include "present/flame_graph.h"

#define MISSED_KERNEL "[Missed Kernel Stack]"
#define MISSED_USER "[Missed User Stack]"

typedef struct StoredRow {
    const OffcpuRow *row;
    FoldedPath path;
    uint64_t span_ns;
} StoredRow;

void offcpu_rows_add(OffcpuRows *rows, pid_t tid, const char *comm, Stack *kernel, UserStack *user, uint64_t span_ns) {
    OffcpuRow *row = ARRAY_PUSH(rows->items, rows->count);
    *row = (OffcpuRow){.tid = tid, .kernel = stack_ref(kernel), .user = user_stack_ref(user), .span_ns = span_ns};
    string_copy(row->comm, sizeof(row->comm), comm ? comm : "");
}

void offcpu_rows_done(OffcpuRows *rows) {
    FOREACH(row, rows->items, rows->count) {
        stack_unref(row->kernel);
        user_stack_unref(row->user);
    }
    free(rows->items);
    *rows = (OffcpuRows){0};
}

static bool has_delimiter(const OffcpuRow *row, const OffcpuStyle *style) {
    return style->delimited && style->kernel_stacks && style->user_stacks && (!row->user || row->user->count > 0);
}

static FoldedPath fold(const OffcpuRow *row, const OffcpuStyle *style) {
    FoldedPath path = {0};
    folded_path_add(&path, row->comm);
    if (style->user_stacks && !row->user)
        folded_path_add(&path, MISSED_USER);
    if (style->user_stacks && row->user && row->user->cut)
        folded_path_add(&path, "[cut short]");
    if (style->user_stacks)
        folded_path_add_user(&path, row->user, style->offsets);
    if (has_delimiter(row, style))
        folded_path_add(&path, "-");
    if (style->kernel_stacks && !row->kernel)
        folded_path_add(&path, MISSED_KERNEL);
    if (style->kernel_stacks)
        folded_path_add_kernel(&path, row->kernel, style->offsets);
    return path;
}

static int compare_identities(const void *a, const void *b) {
    const StoredRow *x = a, *y = b;
    return x->row->tid != y->row->tid ? x->row->tid - y->row->tid : strcmp(x->path.text.data, y->path.text.data);
}

static int compare_spans(const void *a, const void *b) {
    const StoredRow *x = a, *y = b;
    if (x->span_ns != y->span_ns)
        return x->span_ns < y->span_ns ? -1 : 1;
    return compare_identities(a, b);
}

/* The text is the folded path in reverse order, so that a frame has the same name in both formats. */
static void write_block(const StoredRow *entry, Buffer *out) {
    const char *text = entry->path.text.data, *end = text + entry->path.text.length;
    for (const char *mark; (mark = memrchr(text, ';', end - text)); end = mark) {
        bool delimiter = end - mark == 2 && mark[1] == '-';
        buffer_printf(out, "    %s%.*s\n", delimiter ? "-" : "", (int)(end - mark - 1), mark + 1);
    }
    buffer_printf(out, "    %-16s ", "-");
    text_escape(out, entry->row->comm);
    buffer_printf(out, " (%d)\n        %" PRIu64 "\n\n", entry->row->tid, entry->span_ns / 1000);
}

void present_offcpu(const OffcpuRows *rows, const OffcpuStyle *style, Buffer *out) {
    AUTO(free) StoredRow *entries = xcalloc(rows->count + 1, sizeof(StoredRow));
    for (size_t i = 0; i < rows->count; i++)
        entries[i] = (StoredRow){&rows->items[i], fold(&rows->items[i], style), rows->items[i].span_ns};
    qsort(entries, rows->count, sizeof(StoredRow), compare_identities);
    for (size_t i = 1; i < rows->count; i++)
        if (compare_identities(&entries[i - 1], &entries[i]) == 0)
            entries[i].span_ns += TAKE_VALUE(entries[i - 1].span_ns, 0);
    qsort(entries, rows->count, sizeof(StoredRow), compare_spans);

    AUTO(folded_free) Folded *folded = folded_new();
    FOREACH(entry, entries, rows->count) {
        uint64_t span_us = entry->span_ns / 1000;
        if (style->format == OFFCPU_SVG)
            folded_add(folded, &entry->path, span_us);
        else if (span_us > 0 && style->format == OFFCPU_FOLDED)
            buffer_printf(out, "%s %" PRIu64 "\n", entry->path.text.data, span_us);
        else if (span_us > 0)
            write_block(entry, out);
        folded_path_done(&entry->path);
    }
    if (style->format == OFFCPU_SVG)
        flame_graph_write(folded, &(FlameOptions){.title = style->title, .microseconds = true}, out);
}
