/* An incident's events for the journal, the kernel log and the site's command. */
#include <inttypes.h>
#include <syslog.h>

#include "present/layout.h"
#include "store/format/encode.h"

#define JOURNAL_CHAIN_ROWS 12
#define JOURNAL_PS_BYTES 2048
#define KERNEL_LINE_BYTES 891 /* /dev/kmsg refuses more than 976 */

/* As in systemd/kstacks.catalog. */
static const char *const message_ids[] = {
    [INCIDENT_OPENED] = "60ad1aea4f8e4ecf8c4f76e5bd3d75eb",
    [INCIDENT_UPDATED] = "1c8562df79b04a6f8d4f5b996d20bcad",
    [INCIDENT_CLOSED] = "4b7648324f2547f19f106a92eb825e9d",
};

static bool has_just_relapsed(const Incident *incident) {
    return incident->relapse_time && incident->last_seen < incident->relapse_time + RELAPSE_US;
}

/* "incident 7f3a9c goes on: 41 tasks stuck for 2m 10s. NFS server nas1 is not answering (…)." */
static void append_headline(Buffer *out, const Incident *incident, IncidentEvent event) {
    TimeText duration = format_duration(incident_duration(incident));
    buffer_puts(out, "incident ");
    text_escape(out, incident->id);
    if (event == INCIDENT_CLOSED) {
        buffer_printf(out, " recovered after %s, with ", duration.text);
        words_count(out, incident->peak_tasks, "task");
        buffer_printf(out, " %s at the peak. It was: ", incident_kind_name(incident->kind));
    } else {
        buffer_puts(out, event == INCIDENT_OPENED      ? " opened: "
                         : has_just_relapsed(incident) ? " is back: "
                                                       : " goes on: ");
        words_count(out, incident->blocked_tasks, "task");
        buffer_printf(out, " %s for %s. ", incident_kind_name(incident->kind), duration.text);
    }
    words_summary(out, incident);
}

void present_incident_line(const Incident *incident, IncidentEvent event, Buffer *out) {
    size_t start = out->length;

    append_headline(out, incident, event);
    words_cut(out, start + KERNEL_LINE_BYTES - 200);

    const Task *task = incident_lead_task(incident);
    buffer_printf(out, " [%s", cause_name(incident->cause));
    if (task) {
        buffer_puts(out, incident->culprit ? ", culprit " : ", ");
        words_task(out, task);
    }
    buffer_putc(out, ']');
    words_cut(out, start + KERNEL_LINE_BYTES);
}

static void append_lead_task(Buffer *out, const Task *task, usec_t now) {
    AUTO(task_unref) Task *copy = task_copy(task);
    AUTO(buffer_done) Buffer command = {0};
    FOREACH(argument, task->cmdline.items, task->cmdline.count)
        buffer_printf(&command, "%s%s", command.length > 0 ? " " : "", *argument);
    if (command.length > JOURNAL_PS_BYTES) {
        words_cut(&command, JOURNAL_PS_BYTES);
        strings_done(&copy->cmdline);
        strings_add(&copy->cmdline, command.data);
    }
    layout_ps_and_stack(out, "", &(TaskList){&copy, 1}, now, 1);

    AUTO(buffer_done) Buffer missing = {0};
    if (words_missing(&missing, task))
        buffer_printf(out, "missing: %s\n", missing.data);
}

static char *message_field(const Incident *incident, IncidentEvent event) {
    static const TextStyle plain;
    Buffer out = {0};
    buffer_puts(&out, "MESSAGE=");
    append_headline(&out, incident, event);
    buffer_putc(&out, '\n');

    AUTO(task_groups_done) TaskGroups chain = groups_by_chain(&incident->tasks, incident->culprit);
    layout_chain(&out, &plain, incident, &chain, JOURNAL_CHAIN_ROWS);
    if (event != INCIDENT_CLOSED)
        layout_advice(&out, &plain, incident);
    const Task *task = incident_lead_task(incident);
    if (task)
        append_lead_task(&out, task, incident->last_seen);
    buffer_truncate(&out, out.length - 1);
    return buffer_take(&out);
}

static void add_field(Strings *fields, const char *name, const char *value) {
    if (!value)
        return;
    AUTO(buffer_done) Buffer field = {0};
    buffer_printf(&field, "%s=", name);
    text_escape(&field, value);
    strings_add(fields, field.data);
}

static void add_number(Strings *fields, const char *name, uint64_t value) {
    *ARRAY_PUSH(fields->items, fields->count) = xasprintf("%s=%" PRIu64, name, value);
}

static const Pod *first_pod(const Incident *incident) {
    const Task *lead = incident_lead_task(incident);
    if (lead && lead->pod)
        return lead->pod;
    FOREACH(task, incident->tasks.items, incident->tasks.count)
        if ((*task)->pod)
            return (*task)->pod;
    return NULL;
}

static void add_root_fields(Strings *fields, const Incident *incident) {
    const Node *root = incident_root(incident);
    add_field(fields, "KSTACKS_ROOT", root->name);
    add_field(fields, "KSTACKS_ROOT_STATE", root->name ? node_state_name(root->state) : NULL);
    AUTO(buffer_done) Buffer text = {0};
    if (incident->actor.process) {
        words_task_and_owner(&text, incident->actor.process);
        *ARRAY_PUSH(fields->items, fields->count) = xasprintf("KSTACKS_ACTOR=%s", text.data);
    }
    const Pod *pod = first_pod(incident);
    if (pod) {
        buffer_truncate(&text, 0);
        words_pod(&text, pod);
        *ARRAY_PUSH(fields->items, fields->count) = xasprintf("KSTACKS_POD=%s", buffer_string(&text));
    }
}

Strings present_journal_entry(const Incident *incident, IncidentEvent event) {
    Strings fields = {0};
    *ARRAY_PUSH(fields.items, fields.count) = message_field(incident, event);
    add_field(&fields, "MESSAGE_ID", message_ids[event]);
    add_number(&fields, "PRIORITY",
               incident_is_warning(incident) && event != INCIDENT_CLOSED && !has_just_relapsed(incident) ? LOG_WARNING
                                                                                                         : LOG_NOTICE);
    add_field(&fields, "SYSLOG_IDENTIFIER", "kstacks");
    add_field(&fields, "KSTACKS_INCIDENT", incident->id);
    add_field(&fields, "KSTACKS_EVENT", incident_event_name(event));
    add_field(&fields, "KSTACKS_KIND", incident_kind_name(incident->kind));
    add_field(&fields, "KSTACKS_CAUSE", cause_name(incident->cause));
    add_field(&fields, "KSTACKS_MOUNT", incident->resource.mount);
    add_field(&fields, "KSTACKS_SOURCE", incident->resource.source);
    add_number(&fields, "KSTACKS_TASKS", incident->blocked_tasks);
    add_number(&fields, "KSTACKS_PEAK_TASKS", incident->peak_tasks);
    add_number(&fields, "KSTACKS_DURATION_USEC", incident_duration(incident));
    add_root_fields(&fields, incident);

    const Task *task = incident_lead_task(incident);
    if (task) {
        add_number(&fields, "KSTACKS_PID", task->pid);
        add_number(&fields, "KSTACKS_TID", task->tid);
        add_field(&fields, "KSTACKS_COMM", task->comm);
        add_field(&fields, "KSTACKS_UNIT", task->unit);
    }
    return fields;
}

void present_incident_json(const Incident *incident, IncidentEvent event, Buffer *out) {
    json_t *object = encode_incident(incident, NULL);
    json_put(object, "event", json_string(incident_event_name(event)));
    json_print(object, out);
    buffer_putc(out, '\n');
}
