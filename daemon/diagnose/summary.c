#include "diagnose/summary.h"

#include "diagnose/classify.h"

void incident_take_root(Incident *incident, const Group *group, const TaskList *tasks) {
    incident->cause = group->root->cause;
    const Resource *resource = &group->root->resource;
    FOREACH(index, group->members, group->member_count) {
        /* A kernel thread may know the device alone, and a victim the mount as well. */
        const Resource *other = &tasks->items[*index]->resource;
        if (!resource->path && other->mount && (!resource->mount || other->path) &&
            !tasks->items[*index]->blocked_by.tid &&
            (resource_is_empty(resource) || streq(other->source, resource->source)))
            resource = other;
    }
    resource_assign(&incident->resource, resource);

    FOREACH(index, group->members, group->member_count) {
        const Task *task = tasks->items[*index];
        if (task->resource.path && !task->blocked_by.tid && !streq(task->resource.path, resource->path))
            string_replace(&incident->resource.path, NULL);
    }
}

static void put_task(Buffer *out, const Task *task) {
    buffer_puts(out, task->comm ? task->comm : "a task");
    if (task->tid)
        buffer_printf(out, "[%d]", task->tid);
}

static const Task *first_with_cause(const Incident *incident) {
    FOREACH(task, incident->tasks.items, incident->tasks.count)
        if (task_is_blocked(*task) && (*task)->cause == incident->cause)
            return *task;
    return NULL;
}

char *incident_suspended_device(const Incident *incident) {
    /* With no device of its own, the evidence lists any that is suspended. */
    if (!incident->resource.device)
        return NULL;
    FOREACH(facts, incident->evidence, incident->evidence_count)
        for (size_t i = 0; i < facts->names.count; i++) {
            const char *text = facts->texts.items[i];
            if (streq(facts->names.items[i], "device") && strstr(text, " is suspended"))
                return xstrndup(text, strcspn(text, " "));
        }
    return NULL;
}

static void put_verdict(Buffer *out, const Incident *incident, const Task *example) {
    AUTO(free) char *server = source_server(incident->resource.source);
    AUTO(free) char *suspended = incident_suspended_device(incident);
    const char *protocol = incident->cause == CAUSE_NFS ? "NFS" : incident->cause == CAUSE_CIFS ? "SMB" : NULL;

    if (incident->deadlock) {
        bool proven = incident->culprit->blocked_by.certainty == CERTAINTY_MEASURED;
        buffer_printf(out, "%s: a cycle of locks, with ", proven ? "Deadlock" : "Likely deadlock");
        put_task(out, incident->culprit);
        buffer_puts(out, " in it");
    } else if (incident->kind != INCIDENT_STUCK && example && incident->cause != CAUSE_CGROUP_FROZEN) {
        buffer_printf(out, "%s for %s",
                      incident->kind == INCIDENT_SLOW ? "Slow, but moving: a task keeps waiting" : "A task is waiting",
                      task_waits_for(example, false));
    } else if (suspended) {
        buffer_printf(out, "Device %s is suspended", suspended);
    } else if (protocol && server) {
        buffer_printf(out, "%s server %s is not answering", protocol, server);
    } else {
        buffer_puts(out, cause_info(incident->cause)->headline);
    }
}

static const char *group_of(const Task *task) {
    /* A task frozen in D is in a version 1 freezer, whose hierarchy is not the one that names units. */
    if (task->cause == CAUSE_CGROUP_FROZEN && task->state == 'D')
        return NULL;
    bool by_cgroup = task->cause == CAUSE_CGROUP_FROZEN || task->cause == CAUSE_MEMORY;
    return task->unit || !by_cgroup || streq(task->cgroup, "/") ? task->unit : task->cgroup;
}

void incident_summarize(Incident *incident) {
    const Task *example = first_with_cause(incident);
    Buffer text = {0};
    put_verdict(&text, incident, example);

    const Resource *resource = &incident->resource;
    const char *source = resource->source ? resource->source : resource->device;
    const char *place = resource->mount ? resource->mount : resource->path;
    if (example && !place && !source)
        place = group_of(example);
    if (place && source)
        buffer_printf(&text, " (%s, %s)", place, source);
    else if (place || source)
        buffer_printf(&text, " (%s)", place ? place : source);
    buffer_putc(&text, '.');

    free(incident->summary);
    incident->summary = buffer_take(&text);
}
