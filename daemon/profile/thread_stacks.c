#include "profile/thread_stacks.h"

#include <inttypes.h>

typedef struct PrintedThread {
    const Task *task;
    size_t number; /* the main thread is 1 */
    char *frames;
    Strings notes;
    size_t group_size; /* how many threads look the same */
    size_t group_leader;
} PrintedThread;

static void put_label(Buffer *out, const UserFrame *frame) {
    AUTO(buffer_done) Buffer label = {0};
    user_frame_label(frame, &label);
    text_escape(out, buffer_string(&label));
}

static void put_frame_line(Buffer *out, const UserFrame *frame, size_t number, const StackStyle *style) {
    buffer_printf(out, "#%02zu  0x%016" PRIx64 " in ", number, frame->address);
    if (frame->name || frame->module)
        put_label(out, frame);
    else
        buffer_puts(out, "??");
    buffer_puts(out, " ()");
    const char *origin = frame->source ?: frame->module;
    if (origin) {
        buffer_puts(out, " from ");
        text_escape(out, style->base_names ? basename(origin) : origin);
    }
    buffer_putc(out, '\n');
}

static char *format_frames(const Task *task, const StackStyle *style) {
    Buffer out = {0};
    if (style->kernel && task->kernel_stack)
        FOREACH(frame, task->kernel_stack->frames.items, task->kernel_stack->frames.count) {
            AUTO(free) char *text = xstrndup(*frame, style->single_line ? frame_name_length(*frame) : strlen(*frame));
            buffer_puts(&out, style->single_line ? "" : "[<0>] ");
            text_escape(&out, text);
            buffer_putc(&out, style->single_line ? ':' : '\n');
        }
    for (size_t i = 0; task->user_stack && i < task->user_stack->count; i++) {
        if (!style->single_line) {
            put_frame_line(&out, &task->user_stack->frames[i], i + 1, style);
            continue;
        }
        put_label(&out, &task->user_stack->frames[i]);
        buffer_putc(&out, ':');
    }
    if (style->single_line && out.length > 0)
        buffer_truncate(&out, out.length - 1);
    return buffer_take(&out);
}

static void add_note(Strings *notes, const char *what, const char *reason) {
    if (!reason)
        return;
    AUTO(free) char *note = xasprintf("%s: %s", what, reason);
    strings_add(notes, note);
}

static Strings collect_notes(const Task *task, const StackStyle *style) {
    Strings notes = {0};
    const UserStack *stack = task->user_stack;
    add_note(&notes, "no kernel stack", style->kernel ? task_missing(task, FIELD_KERNEL_STACK).reason : NULL);
    add_note(&notes, "no user stack", task_missing(task, FIELD_USER_STACK).reason);
    for (size_t i = 0; stack && i < stack->count; i++)
        if (stack->frames[i].guessed) {
            AUTO(free) char *range = xasprintf("from frame #%02zu on", i + 1);
            add_note(&notes, "guessed", range);
            break;
        }
    add_note(&notes, "cut short", stack ? stack->cut : NULL);
    return notes;
}

static int compare_ids(const void *a, const void *b) {
    const Task *x = ((const PrintedThread *)a)->task, *y = ((const PrintedThread *)b)->task;
    int main_first = (y->tid == y->pid) - (x->tid == x->pid);
    return main_first ?: (x->tid > y->tid) - (x->tid < y->tid);
}

static int compare_looks(const PrintedThread *x, const PrintedThread *y) {
    int order = strcmp(x->frames, y->frames) ?: (int)x->notes.count - (int)y->notes.count;
    for (size_t i = 0; order == 0 && i < x->notes.count; i++)
        order = strcmp(x->notes.items[i], y->notes.items[i]);
    return order;
}

static int compare_looks_then_ids(const void *a, const void *b) {
    return compare_looks(a, b) ?: compare_ids(a, b);
}

static int compare_groups(const void *a, const void *b) {
    const PrintedThread *x = a, *y = b;
    if (x->group_size != y->group_size)
        return x->group_size > y->group_size ? -1 : 1;
    if (x->group_leader != y->group_leader)
        return x->group_leader > y->group_leader ? -1 : 1;
    return compare_ids(a, b);
}

static void form_groups(PrintedThread *threads, size_t count) {
    qsort(threads, count, sizeof(PrintedThread), compare_looks_then_ids);
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && compare_looks(&threads[first], &threads[end]) == 0;)
            end++;
        for (size_t i = first; i < end; i++) {
            threads[i].group_size = end - first;
            threads[i].group_leader = threads[first].number;
        }
    }
}

static void put_name(Buffer *out, const Task *task, const StackStyle *style) {
    if (!style->thread_names)
        return;
    buffer_puts(out, " [");
    text_escape(out, task->comm ?: "?");
    buffer_putc(out, ']');
}

static void put_heading(Buffer *out, const PrintedThread *group, const StackStyle *style) {
    if (!style->single_line && !style->grouped) {
        buffer_printf(out, "\nThread %zu (LWP %d)", group->number, group->task->tid);
        put_name(out, group->task, style);
        buffer_puts(out, ":\n");
        return;
    }
    buffer_puts(out, style->single_line ? "" : "\nTID: ");
    const char *separator = style->single_line ? "," : " ";
    FOREACH(thread, group, group->group_size) {
        buffer_printf(out, "%s%d", thread == group ? "" : separator, thread->task->tid);
        put_name(out, thread->task, style);
    }
    buffer_puts(out, style->single_line ? "  " : "\n");
}

static void put_group(Buffer *out, const PrintedThread *group, const StackStyle *style, Strings *notes) {
    put_heading(out, group, style);
    buffer_puts(out, group->frames);
    buffer_puts(out, style->single_line ? "\n" : "");
    FOREACH(note, group->notes.items, group->notes.count)
        if (style->single_line) {
            AUTO(free)
            char *who = xasprintf("thread %d%s", group->task->tid, group->group_size > 1 ? " and alike" : "");
            add_note(notes, who, *note);
        } else {
            buffer_puts(out, "     (");
            text_escape(out, *note);
            buffer_puts(out, ")\n");
        }
}

void present_thread_stacks(const TaskList *tasks, const StackStyle *style, Buffer *out, Strings *notes) {
    size_t count = tasks->count;
    if (count == 0)
        return;
    AUTO(free) PrintedThread *threads = xcalloc(count, sizeof(PrintedThread));
    for (size_t i = 0; i < count; i++) {
        const Task *task = tasks->items[i];
        threads[i] =
            (PrintedThread){.task = task, .frames = format_frames(task, style), .notes = collect_notes(task, style)};
    }
    qsort(threads, count, sizeof(PrintedThread), compare_ids);
    for (size_t i = 0; i < count; i++) {
        threads[i].number = threads[i].group_leader = i + 1;
        threads[i].group_size = 1;
    }
    if (style->grouped)
        form_groups(threads, count);
    qsort(threads, count, sizeof(PrintedThread), compare_groups);

    for (size_t i = 0; i < count; i += threads[i].group_size)
        put_group(out, &threads[i], style, notes);
    FOREACH(thread, threads, count) {
        free(thread->frames);
        strings_done(&thread->notes);
    }
}
