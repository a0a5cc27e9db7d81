#include "present/words.h"

#include <inttypes.h>

#include "diagnose/classify.h"
#include "diagnose/summary.h"

#define EVIDENCE_FRAMES 4

void words_count(Buffer *out, uint64_t count, const char *noun) {
    buffer_printf(out, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

void words_task(Buffer *out, const Task *task) {
    text_escape(out, task->comm ? task->comm : "task");
    if (task->tid || task->pid)
        buffer_printf(out, "[%d]", task->tid ? task->tid : task->pid);
}

static void ps_start_time(Buffer *out, usec_t started, usec_t now) {
    struct tm start = {0}, today = {0};
    localtime_r(&(time_t){(time_t)(started / SEC)}, &start);
    localtime_r(&(time_t){(time_t)(now / SEC)}, &today);
    char text[16] = "?";
    if (started)
        strftime(text, sizeof(text),
                 start.tm_year != today.tm_year   ? "%Y"
                 : start.tm_yday != today.tm_yday ? "%b%d"
                                                  : "%H:%M",
                 &start);
    buffer_printf(out, "%-5s ", text);
}

static void ps_cpu_time(Buffer *out, usec_t cpu_us) {
    if (cpu_us >= DAY)
        buffer_printf(out, "%" PRIu64 "-", cpu_us / DAY);
    buffer_printf(out, "%02u:%02u:%02u ", (unsigned)(cpu_us % DAY / HOUR), (unsigned)(cpu_us % HOUR / MINUTE),
                  (unsigned)(cpu_us % MINUTE / SEC));
}

static void ps_column(Buffer *out, const char *text) {
    size_t start = out->length;
    text_escape(out, text);
    do
        buffer_putc(out, ' ');
    while (out->length < start + 9);
}

void words_ps_line(Buffer *out, const Task *task, usec_t now) {
    char uid[16] = "?", ppid[16] = "?";
    if (task->uid != UID_UNKNOWN)
        snprintf(uid, sizeof(uid), "%u", task->uid);
    if (task->ppid >= 0)
        snprintf(ppid, sizeof(ppid), "%d", task->ppid);

    ps_column(out, task->user ? task->user : uid);
    buffer_printf(out, "%5d %5s %2u ", task->pid ? task->pid : task->tid, ppid, task_cpu_percent(task, now));
    ps_start_time(out, task->started, now);
    ps_column(out, task->tty ? task->tty : "?");
    if (task_lacks(task, FIELD_TIMES))
        buffer_puts(out, "       ? ");
    else
        ps_cpu_time(out, task->cpu_us);
    words_command(out, task);
}

void words_cut(Buffer *out, size_t length) {
    if (out->length <= length)
        return;
    while (length > 0 && (out->data[length] & 0xc0) == 0x80)
        length--;
    buffer_truncate(out, length);
    buffer_puts(out, "...");
}

void words_command(Buffer *out, const Task *task) {
    for (size_t i = 0; i < task->cmdline.count; i++) {
        buffer_puts(out, i > 0 ? " " : "");
        text_escape(out, task->cmdline.items[i]);
    }
    if (task->cmdline.count == 0) {
        buffer_putc(out, '[');
        text_escape(out, task->comm ? task->comm : "?");
        buffer_putc(out, ']');
    }
}

bool words_missing(Buffer *out, const Task *task) {
    bool any = false;
    for (Field field = 0; field < FIELD_COUNT; field++) {
        if (!task_lacks(task, field) || (field == FIELD_SYSCALL && task->state == 'R'))
            continue;
        buffer_printf(out, "%s%s (", any ? ", " : "", field_name(field));
        text_escape(out, task_missing(task, field).reason);
        buffer_putc(out, ')');
        any = true;
    }
    return any;
}

void words_user_frame(Buffer *out, const UserFrame *frame) {
    AUTO(buffer_done) Buffer raw = {0};
    user_frame_label(frame, &raw);
    if (frame->name && frame->module)
        buffer_printf(&raw, " (%s+0x%" PRIx64 ")", basename(frame->module), frame->offset);
    if (frame->source)
        buffer_printf(&raw, " at %s", frame->source);
    if (frame->guessed)
        buffer_puts(&raw, " (a guess)");
    text_escape(out, buffer_string(&raw));
}

void words_waited(Buffer *out, const Task *task) {
    if (task->waited_us > 0)
        buffer_printf(out, "%s%s%s", task->since_exact || task->summed ? "" : "≥",
                      format_duration(task->waited_us).text, task->summed ? " in all" : "");
}

void words_waits_for(Buffer *out, const Task *task, bool many) {
    buffer_printf(out, "%s for %s", many ? "wait" : "waits", task_waits_for(task, many));
}

void words_group_who(Buffer *out, const TaskGroup *group) {
    const Task *task = group->tasks.items[0];
    if (group->count == 1) {
        words_task(out, task);
    } else {
        AUTO(free) char *name = task->comm ? xstrndup(task->comm, task_kind_length(task)) : xstrdup("task");
        buffer_printf(out, "%zu × ", group->count);
        text_escape(out, name);
    }
    if (group->one_unit && task->unit) {
        buffer_putc(out, ' ');
        text_escape(out, task->unit);
    }
}

void words_call(Buffer *out, const Task *task, bool with_path) {
    const Resource *resource = &task->resource;
    const char *path = with_path ? resource->path : NULL;
    const char *place = resource->mount ?: resource->source ?: resource->device;

    text_escape(out, task->syscall ? task->syscall : "");
    if (path) {
        buffer_puts(out, task->syscall ? "(" : "");
        text_escape(out, path);
        buffer_puts(out, task->syscall ? ")" : "");
    } else if (place) {
        buffer_puts(out, task->syscall ? " on " : "on ");
        text_escape(out, place);
    }
}

/* What a task does that others wait for, though it is not blocked itself. */
static const char *holder_activity(const Task *task, bool many) {
    if (task->state == 'R')
        return many ? "are running" : "is running";
    if (task->state == 'T' || task->state == 't')
        return many ? "are stopped" : "is stopped";
    if (task->state == 'S' || task->state == 'I')
        return many ? "are asleep" : "is asleep";
    return NULL;
}

void words_group_wait(Buffer *out, const TaskGroup *group) {
    const Task *task = group->tasks.items[0];
    bool many = group->count > 1;
    const char *activity = holder_activity(task, many);
    if (task->cause == CAUSE_KERNEL_SPIN) {
        buffer_printf(out, "%s on a CPU inside the kernel", many ? "stay" : "stays");
        return;
    }
    /* A pasted log may name a lock's owner and show nothing else of it. */
    if (!task->state && !task->kernel_stack && !task_is_blocked(task) && !task->blocked_by.tid) {
        buffer_puts(out, many ? "are not in the text" : "is not in the text");
        return;
    }
    if (activity && !task->blocked_by.tid && !task_is_blocked(task)) {
        buffer_puts(out, activity);
        return;
    }

    words_waits_for(out, task, many);
    if (!task->blocked_by.tid)
        return;
    bool is_child = task->blocked_by.kind == EDGE_VFORK;
    const char *likely = task->blocked_by.certainty == CERTAINTY_MEASURED ? "" : "likely ";
    if (is_child && group->one_holder)
        buffer_printf(out, " (%s%d)", likely, task->blocked_by.tid);
    else if (group->one_holder)
        buffer_printf(out, " %sheld by %d", likely, task->blocked_by.tid);
    else if (!is_child)
        buffer_printf(out, " %sheld by one of the above", likely);
}

void words_summary(Buffer *out, const Incident *incident) {
    if (incident->summary && *incident->summary)
        text_escape(out, incident->summary);
    else
        buffer_printf(out, "%s.", cause_info(incident->cause)->headline);
}

static bool shows_cause(const Task *task, Cause cause) {
    return task && task->cause == cause && task->deciding_frames && task->deciding_frames->frames.count > 0;
}

static const Stack *deciding_frames(const Incident *incident) {
    const Task *lead = incident_lead_task(incident);
    if (shows_cause(lead, incident->cause))
        return lead->deciding_frames;
    FOREACH(task, incident->tasks.items, incident->tasks.count)
        if (shows_cause(*task, incident->cause))
            return (*task)->deciding_frames;
    return lead ? lead->kernel_stack : NULL;
}

static const char *first_reading(const Incident *incident, ReadingKind kind) {
    FOREACH(evidence, incident->evidence, incident->evidence_count)
        FOREACH(reading, evidence->readings.items, evidence->readings.count)
            if (reading->kind == kind && !is_missing(reading->missing))
                return reading->text;
    return NULL;
}

static void append_deciding_frames(Buffer *out, const Incident *incident) {
    const Stack *stack = deciding_frames(incident);
    for (size_t i = 0; stack && i < MIN(stack->frames.count, EVIDENCE_FRAMES); i++) {
        AUTO(free) char *name = xstrndup(stack->frames.items[i], frame_name_length(stack->frames.items[i]));
        buffer_puts(out, i > 0 ? " < " : "");
        text_escape(out, name);
    }
}

void words_evidence(Buffer *out, const Incident *incident) {
    size_t start = out->length;
    append_deciding_frames(out, incident);
    const char *device = first_reading(incident, READING_DEVICE);
    if (device) {
        buffer_puts(out, out->length > start ? "; " : "");
        text_escape(out, device);
    }
    const char *message = first_reading(incident, READING_MESSAGE);
    if (message && !incident_is_explained_by_root(incident)) {
        buffer_puts(out, out->length > start ? "; kernel: \"" : "kernel: \"");
        text_escape(out, message);
        buffer_putc(out, '"');
    }
}

/* What kill -9 does to the waits at the root, if that is known and the same for all of them. */
static Killable root_killable(const Incident *incident) {
    unsigned seen = 0;
    FOREACH(task, incident->tasks.items, incident->tasks.count)
        if ((*task)->cause == incident->cause && !(*task)->kernel_thread)
            seen |= 1U << (*task)->killable;
    return seen == 1U << KILLABLE_YES ? KILLABLE_YES : seen == 1U << KILLABLE_NO ? KILLABLE_NO : KILLABLE_UNKNOWN;
}

void words_next(Buffer *out, const Incident *incident) {
    buffer_puts(out, incident_advice(incident));
    Killable killable = incident->kind == INCIDENT_SLOW ? KILLABLE_UNKNOWN : root_killable(incident);
    if (killable == KILLABLE_UNKNOWN)
        return;

    bool all = true;
    FOREACH(task, incident->tasks.items, incident->tasks.count)
        all &= (*task)->killable == killable || !task_is_blocked(*task);
    buffer_printf(out, "; kill -9 %s ", killable == KILLABLE_YES ? "ends" : "does not end");
    if (all)
        buffer_puts(out, incident->peak_tasks == 1 ? "this wait" : "these waits");
    else
        buffer_printf(out, "the %s waits", cause_name(incident->cause));
}
