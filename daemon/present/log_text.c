/* kstacks.log. Each line that is no ps line and no frame starts with the time and a keyword, so that grep can find it
 * and it makes sense alone. */
#include <inttypes.h>

#include "present/layout.h"
#include "present/trace_words.h"

#define LOG_CHAIN_ROWS 20

static const TextStyle plain;

static void start_line(Buffer *out, const Record *record, const char *keyword) {
    buffer_printf(out, "%s %s", format_local_time(record->time).text, keyword);
}

/* Appends ` key=value`, with quotes if the value has a space. Nothing for NULL. */
static void put(Buffer *out, const char *key, const char *value) {
    if (!value)
        return;
    AUTO(buffer_done) Buffer escaped = {0};
    text_escape(&escaped, value);
    bool quoted = !*value || strpbrk(value, " \"");
    buffer_printf(out, " %s=%s", key, quoted ? "\"" : "");
    for (const char *c = buffer_string(&escaped); *c; c++) {
        if (*c == '"')
            buffer_putc(out, '\\');
        buffer_putc(out, *c);
    }
    buffer_puts(out, quoted ? "\"" : "");
}

/* "4m31s" */
static TimeText tight_duration(usec_t span_us) {
    TimeText duration = format_duration(span_us);
    char *space = strchr(duration.text, ' ');
    if (space)
        memmove(space, space + 1, strlen(space));
    return duration;
}

static void put_state_and_cause(Buffer *out, const Task *task) {
    if (task->state)
        buffer_printf(out, " state=%c", task->state);
    if (task_is_blocked(task))
        put(out, "cause", cause_name(task->cause));
}

/* Such a task is in the log only because others wait for it. */
static bool only_holds(const Task *task) {
    return !task_is_blocked(task) && (task->state != 'R' || !task->since);
}

static void put_duration(Buffer *out, const Task *shortest, const Task *longest) {
    if (only_holds(longest))
        return;
    TimeText from = tight_duration(shortest->waited_us), to = tight_duration(longest->waited_us);
    put(out, longest->summed ? "waited_in_all" : longest->state == 'R' ? "running" : "waited", from.text);
    if (!streq(from.text, to.text))
        buffer_printf(out, "..%s", to.text);
}

static void put_call_and_place(Buffer *out, const Task *task) {
    put(out, "syscall", task->syscall);
    put(out, "unit", task->unit);
    put(out, "container", task->container);
    put(out, "path", task->resource.path);
    put(out, "mount", task->resource.mount);
    put(out, "fstype", task->resource.fstype);
    put(out, "source", task->resource.source ? task->resource.source : task->resource.device);
}

static void put_waker(Buffer *out, const Task *task) {
    const Waker *waker = task->waker;
    if (!waker)
        return;
    AUTO(free) char *name = waker->tid ? xasprintf("%s[%d]", waker->comm ?: "task", waker->tid) : NULL;
    put(out, "waker", name ?: "interrupt");
}

static void append_task(Buffer *out, const Record *record, const char *keyword, const Task *task) {
    start_line(out, record, keyword);
    put(out, "comm", task->comm);
    buffer_printf(out, " pid=%d tid=%d", task->pid, task->tid);
    put_state_and_cause(out, task);
    put_duration(out, task, task);
    put_call_and_place(out, task);
    put_waker(out, task);
    if (task->blocked_by.tid)
        buffer_printf(out, " %sblocked_by=%d", task->blocked_by.certainty == CERTAINTY_MEASURED ? "" : "likely_",
                      task->blocked_by.tid);
    AUTO(buffer_done) Buffer missing = {0};
    if (words_missing(&missing, task))
        put(out, "missing", missing.data);
    buffer_putc(out, '\n');
}

static void append_whole_tasks(Buffer *out, const Record *record, const char *keyword, const TaskList *tasks) {
    AUTO(task_groups_done) TaskGroups groups = groups_by_stack(tasks, true);
    FOREACH(group, groups.items, groups.count) {
        group->holds = only_holds(group->tasks.items[0]);
        start_line(out, record, "stack ");
        layout_stack_heading(out, group);
        buffer_putc(out, '\n');
        FOREACH(task, group->tasks.items, group->tasks.count)
            append_task(out, record, keyword, *task);
        layout_ps_and_stack(out, "", &group->tasks, record->time, SIZE_MAX);
        buffer_putc(out, '\n');
    }
}

static int by_name(const void *a, const void *b) {
    const Task *x = *(Task *const *)a, *y = *(Task *const *)b;
    int order = strcmp(x->comm ? x->comm : "", y->comm ? y->comm : "");
    return order ? order : (x->tid > y->tid) - (x->tid < y->tid);
}

/* "dd[4242,4243] sync[4250]" */
static void append_names(Buffer *out, TaskList *tasks) {
    qsort(tasks->items, tasks->count, sizeof(Task *), by_name);
    for (size_t i = 0; i < tasks->count; i++) {
        const Task *task = tasks->items[i];
        if (i > 0 && streq(task->comm, tasks->items[i - 1]->comm)) {
            buffer_truncate(out, out->length - 1);
            buffer_putc(out, ',');
        } else {
            buffer_putc(out, ' ');
            text_escape(out, task->comm ? task->comm : "task");
            buffer_putc(out, '[');
        }
        buffer_printf(out, "%d]", task->tid);
    }
}

static void append_reminders(Buffer *out, const Record *record) {
    AUTO(task_groups_done) TaskGroups groups = groups_by_stack(&record->tasks, false);
    FOREACH(group, groups.items, groups.count) {
        const Task *first = group->tasks.items[0];
        start_line(out, record, record_type_name(record->type));
        put_state_and_cause(out, first);
        put_duration(out, group->tasks.items[group->tasks.count - 1], first);
        append_names(out, &group->tasks);
        if (group->tasks.count == 1)
            put_waker(out, first);
        buffer_putc(out, '\n');
    }
}

static void append_incident_line(Buffer *out, const Record *record, const Incident *incident, IncidentEvent event) {
    AUTO(buffer_done) Buffer line = {0};
    present_incident_line(incident, event, &line);
    start_line(out, record, line.data);
    buffer_putc(out, '\n');
}

/* Only the opening record has all the tasks so far, so only it shows the chain. */
static void append_incident(Buffer *out, const Record *record, const Incident *incident) {
    append_incident_line(out, record, incident, record->event);
    if (record->event == INCIDENT_OPENED) {
        AUTO(task_groups_done) TaskGroups chain = groups_by_chain(&incident->tasks, incident->culprit);
        layout_chain(out, &plain, incident, &chain, LOG_CHAIN_ROWS);
        layout_advice(out, &plain, incident);
    }
    if (incident->evidence_count > 0 && record->event != INCIDENT_CLOSED) {
        const HostEvidence *latest = &incident->evidence[incident->evidence_count - 1];
        buffer_printf(out, "The host at %s\n", format_local_time(latest->time).text);
        layout_readings(out, "  ", &latest->readings);
    }
    if (record->event != INCIDENT_CLOSED)
        buffer_putc(out, '\n');
}

static void append_checkpoint(Buffer *out, const Record *record) {
    start_line(out, record, "checkpoint");
    put(out, "reason", checkpoint_reason_name(record->reason));
    put(out, "host", record->info.host);
    put(out, "kernel", record->info.kernel);
    put(out, "kstacks", record->info.version);
    put(out, "engine", record->info.engine);
    put(out, "period", tight_duration(record->info.period_us).text);
    put(out, "min_wait", record->info.min_wait_us ? tight_duration(record->info.min_wait_us).text : "off");
    buffer_printf(out, " open_waits=%zu\n", record->tasks.count + record->tasks_omitted);
    FOREACH(incident, record->incidents.items, record->incidents.count)
        append_incident_line(out, record, *incident, INCIDENT_UPDATED);
    append_whole_tasks(out, record, "open", &record->tasks);
}

static void append_sample(Buffer *out, const Record *record) {
    const SampleCounts *counts = &record->counts;
    start_line(out, record, "sample");
    buffer_printf(out, " threads=%u running=%u blocked=%u", counts->threads, counts->running, counts->blocked);
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (counts->by_cause[cause] > 0)
            buffer_printf(out, " %s=%u", cause_name(cause), counts->by_cause[cause]);
    if (counts->omitted > 0)
        buffer_printf(out, " omitted=%u", counts->omitted);
    if (counts->host.has_load)
        buffer_printf(out, " load=%.2f", counts->host.load);
    buffer_putc(out, '\n');
}

static void append_trace(Buffer *out, const Record *record) {
    const TraceNews *news = &record->trace;
    append_whole_tasks(out, record, "traced", &news->listed);
    FOREACH(group, news->summed.items, news->summed.count) {
        start_line(out, record, "summed");
        put(out, "comm", group->task->comm);
        put_state_and_cause(out, group->task);
        buffer_printf(out, " waits=%" PRIu64, group->lengths.waits);
        put(out, "waited_in_all", tight_duration(group->lengths.total_us).text);
        put(out, "longest", tight_duration(lengths_longest(&group->lengths)).text);
        put_call_and_place(out, group->task);
        buffer_putc(out, '\n');
    }
    if (news->dropped > 0) {
        start_line(out, record, "dropped");
        buffer_printf(out, " waits=%" PRIu64 " waited_in_all=%s\n", news->dropped,
                      tight_duration(news->dropped_us).text);
    }
    if (news->slowdown) {
        start_line(out, record, "slowdown");
        buffer_printf(out, " since %s: ", format_local_time(news->slowdown->start).text);
        words_slowdown(out, news->slowdown);
        buffer_putc(out, '\n');
    }
}

static void append_remark(Buffer *out, const Record *record) {
    start_line(out, record, record_type_name(record->type));
    if (record->type == RECORD_GAP)
        buffer_printf(out, " of %s from %s:", format_duration(usec_between(record->gap_start, record->gap_end)).text,
                      format_local_time(record->gap_start).text);
    buffer_puts(out, record->text ? " " : "");
    text_escape(out, record->text ? record->text : "");
    buffer_putc(out, '\n');
}

void present_record(const Record *record, Buffer *out) {
    switch (record->type) {
    case RECORD_CHECKPOINT:
        append_checkpoint(out, record);
        break;
    case RECORD_SAMPLE:
        append_sample(out, record);
        break;
    case RECORD_BEGIN:
    case RECORD_CHANGE:
        append_whole_tasks(out, record, record_type_name(record->type), &record->tasks);
        break;
    case RECORD_STILL:
    case RECORD_END:
        append_reminders(out, record);
        break;
    case RECORD_INCIDENT:
        FOREACH(incident, record->incidents.items, record->incidents.count)
            append_incident(out, record, *incident);
        break;
    case RECORD_TRACE:
        append_trace(out, record);
        break;
    default:
        append_remark(out, record);
    }
}
