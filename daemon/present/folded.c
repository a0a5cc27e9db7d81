#include "present/folded.h"

#include <inttypes.h>
#include <uthash.h>

typedef struct CountedStack {
    FoldedStack stack;
    UT_hash_handle hh;
    char text[];
} CountedStack;

struct Folded {
    CountedStack *entries;
    uint64_t total;
};

void folded_path_add(FoldedPath *path, const char *name) {
    if (path->depth++ > 0)
        buffer_putc(&path->text, ';');
    path->kernel_frames = 0;
    size_t start = path->text.length;
    text_escape(&path->text, name && *name ? name : "[unknown]");

    char *added = path->text.data + start;
    for (char *c = added; (c = strchr(c, ';'));)
        *c = ':';
    /* flamegraph.pl would read the "7" of "worker 7 100" as a count, and the line as a differential one. */
    char *space = strrchr(added, ' ');
    if (space && space[1 + strspn(space + 1, "0123456789.")] == '\0')
        *space = '_';
}

void folded_path_add_user(FoldedPath *path, const UserStack *stack, bool offsets) {
    AUTO(buffer_done) Buffer label = {0};
    for (size_t i = stack ? stack->count : 0; i-- > 0;) {
        const UserFrame *frame = &stack->frames[i];
        buffer_truncate(&label, 0);
        user_frame_label(frame, &label);
        if (offsets && frame->name)
            buffer_printf(&label, "+0x%" PRIx64, frame->name_offset);
        folded_path_add(path, buffer_string(&label));
    }
}

void folded_path_add_kernel(FoldedPath *path, const Stack *stack, bool offsets) {
    if (!stack)
        return;
    for (size_t i = stack->frames.count; i-- > 0;) {
        const char *frame = stack->frames.items[i];
        AUTO(free) char *label = xstrndup(frame, offsets ? strcspn(frame, "/ ") : frame_name_length(frame));
        folded_path_add(path, label);
    }
    path->kernel_frames = stack->frames.count;
}

void folded_path_done(FoldedPath *path) {
    buffer_done(&path->text);
    *path = (FoldedPath){0};
}

Folded *folded_new(void) {
    return NEW(Folded);
}

void folded_free(Folded *folded) {
    if (!folded)
        return;
    CountedStack *entry = folded->entries;
    HASH_CLEAR(hh, folded->entries);
    while (entry)
        free(TAKE_VALUE(entry, entry->hh.next));
    free(folded);
}

static CountedStack *find_entry(const Folded *folded, const char *text) {
    CountedStack *entry;
    HASH_FIND_STR(folded->entries, text, entry);
    return entry;
}

void folded_add(Folded *folded, const FoldedPath *path, uint64_t weight) {
    if (weight == 0)
        return;
    FoldedStack stack = {.text = path->text.data, .depth = path->depth, .kernel_frames = path->kernel_frames};
    if (path->depth == 0)
        stack = (FoldedStack){.text = "[unknown]", .depth = 1};

    CountedStack *entry = find_entry(folded, stack.text);
    if (!entry && HASH_COUNT(folded->entries) >= FOLDED_MAX_STACKS) {
        stack = (FoldedStack){.text = "[other stacks]", .depth = 1};
        entry = find_entry(folded, stack.text);
    }
    if (!entry) {
        size_t length = strlen(stack.text);
        entry = xcalloc(1, sizeof(CountedStack) + length + 1);
        entry->stack = stack;
        entry->stack.text = memcpy(entry->text, stack.text, length + 1);
        HASH_ADD(hh, folded->entries, text, length, entry);
    }
    weight = MIN(weight, UINT64_MAX - folded->total);
    entry->stack.weight += weight;
    folded->total += weight;
}

uint64_t folded_total(const Folded *folded) {
    return folded->total;
}

FoldedStack *folded_stacks(const Folded *folded, size_t *ret_count) {
    FoldedStack *stacks = xcalloc(HASH_COUNT(folded->entries) + 1, sizeof(*stacks));
    size_t count = 0;
    for (const CountedStack *entry = folded->entries; entry; entry = entry->hh.next)
        stacks[count++] = entry->stack;
    *ret_count = count;
    return stacks;
}

static int compare_weights(const void *a, const void *b) {
    const FoldedStack *x = a, *y = b;
    if (x->weight != y->weight)
        return x->weight < y->weight ? -1 : 1;
    return strcmp(x->text, y->text);
}

void folded_write(const Folded *folded, Buffer *out) {
    size_t count;
    AUTO(free) FoldedStack *stacks = folded_stacks(folded, &count);
    qsort(stacks, count, sizeof(*stacks), compare_weights);
    FOREACH(stack, stacks, count)
        buffer_printf(out, "%s %" PRIu64 "\n", stack->text, stack->weight);
}
