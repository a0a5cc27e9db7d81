/* One look at a machine or at a pasted log: the diagnosis first, then the stacks. */
#include "present/layout.h"
#include "store/format/encode.h"

#define LOOK_CHAIN_ROWS 20
#define LOOK_PS_LINES 10

static void append_heading(Buffer *out, const TextStyle *style, const Look *look) {
    size_t blocked = 0, running = 0;
    FOREACH(task, look->tasks.items, look->tasks.count) {
        running += (*task)->state == 'R' && !task_is_blocked(*task);
        blocked += task_is_blocked(*task);
    }
    AUTO(buffer_done) Buffer host = {0};
    text_escape(&host, look->host ? look->host : "");
    layout_paint(out, style, PAINT_STRONG, buffer_string(&host));
    buffer_printf(out, "  %s, %zu blocked and %zu running of ", format_local_time(look->time).text, blocked, running);
    words_count(out, look->threads, "thread");
    if (look->engine)
        buffer_printf(out, " (%s engine)", look->engine);
    buffer_putc(out, '\n');
}

static void append_diagnosis(Buffer *out, const TextStyle *style, const Incident *incident) {
    AUTO(buffer_done) Buffer text = {0};
    words_summary(&text, incident);
    buffer_putc(&text, ' ');
    words_count(&text, incident->blocked_tasks, "task");
    buffer_puts(&text, incident->kind == INCIDENT_BRIEF  ? " blocked"
                       : incident->kind == INCIDENT_SLOW ? " slow"
                                                         : " stuck");
    if (incident_duration(incident) >= SEC)
        buffer_printf(&text, " for %s", format_duration(incident_duration(incident)).text);
    if (*incident->id) {
        buffer_puts(&text, ", incident ");
        text_escape(&text, incident->id);
    }
    buffer_putc(&text, '.');

    layout_paragraph(out, style, incident_is_warning(incident) ? PAINT_BAD : PAINT_STRONG, text.data);
    buffer_putc(out, '\n');

    AUTO(task_groups_done) TaskGroups chain = groups_by_chain(&incident->tasks, incident->culprit);
    layout_chain(out, style, incident, &chain, LOOK_CHAIN_ROWS);
    buffer_putc(out, '\n');
    layout_advice(out, style, incident);
}

void present_look_text(const Look *look, const TextStyle *style, Buffer *out) {
    size_t start = out->length;
    if (look->time)
        append_heading(out, style, look);
    if (look->incidents.count == 0 && look->time)
        layout_paragraph(out, style, PAINT_GOOD, "No task is blocked.");
    for (size_t i = 0; i < look->incidents.count; i++) {
        buffer_puts(out, i > 0 ? "\n" : "");
        append_diagnosis(out, style, look->incidents.items[i]);
    }

    if ((look->notes.count > 0 || look->omitted > 0) && out->length > start)
        buffer_putc(out, '\n');
    FOREACH(note, look->notes.items, look->notes.count)
        layout_note(out, style, *note);
    if (look->omitted > 0) {
        AUTO(free) char *note = xasprintf("too many tasks to keep: %u left out", look->omitted);
        layout_note(out, style, note);
    }
    const Task *culprit = look->incidents.count > 0 ? look->incidents.items[0]->culprit : NULL;
    layout_stacks(out, style, &look->tasks, culprit, look->time, LOOK_PS_LINES);
}

/* A pasted log says nothing of a command line unless it holds one. */
static json_t *encode_look_task(const Look *look, const Task *task) {
    json_t *object = encode_task(task, NULL);
    if (!look->time && task->cmdline.count == 0)
        json_object_del(object, "cmdline");
    return object;
}

static json_t *encode_diagnosis(const Incident *incident) {
    json_t *object = encode_incident_head(incident, NULL), *tids = json_array();
    FOREACH(task, incident->tasks.items, incident->tasks.count)
        json_array_append_new(tids, json_integer((*task)->tid));
    json_put(object, "tids", tids);
    if (!*incident->id)
        json_object_del(object, "id");
    return object;
}

void present_look_json(const Look *look, Buffer *out) {
    json_t *object = json_object(), *incidents = json_array();
    json_put(object, "host", json_text(look->host));
    json_put(object, "time", json_time(look->time));
    json_put(object, "engine", json_text(look->engine));
    json_put(object, "threads", json_count(look->threads));
    json_put(object, "omitted", json_count(look->omitted));
    json_put(object, "notes", json_texts(&look->notes));
    FOREACH(incident, look->incidents.items, look->incidents.count)
        json_array_append_new(incidents, encode_diagnosis(*incident));
    json_put(object, "incidents", incidents);

    json_print_open(object, "tasks", out);
    FOREACH(task, look->tasks.items, look->tasks.count)
        json_print_item(encode_look_task(look, *task), task == look->tasks.items, out);
    buffer_puts(out, "]}\n");
}
