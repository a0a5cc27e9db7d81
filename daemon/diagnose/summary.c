#include "diagnose/summary.h"

#include "diagnose/classify.h"

/* A root that is at fault explains the stall, whichever layer the tasks wait in. */
static const struct RootWords {
    NodeKind kind;
    NodeState state;
    const char *headline; /* takes the root's name */
    const char *next;
} root_words[] = {
    {NODE_DEVICE, NODE_SUSPENDED, "Device %s is suspended",
     "find the job that suspended the device; dmsetup resume lets its I/O go on"},
};

static const struct RootWords *find_root_words(const Incident *incident) {
    FOREACH(words, root_words, ELEMENTS(root_words))
        if (words->kind == incident->root.kind && words->state == incident->root.state)
            return words;
    return NULL;
}

bool incident_is_explained_by_root(const Incident *incident) {
    return find_root_words(incident);
}

const char *incident_advice(const Incident *incident) {
    const struct RootWords *words = find_root_words(incident);
    return words ? words->next : cause_info(incident->cause)->next;
}

/* A kernel thread may know the device alone, and a victim the mount and the file as well. */
static bool says_more_of_the_same(const Resource *other, const Resource *known) {
    bool says_more = !known->path && other->mount && (!known->mount || other->path);
    return says_more && (resource_is_empty(known) || streq(other->source, known->source));
}

void incident_take_stall(Incident *incident, const Stall *stall, const TaskList *tasks) {
    const Resource *resource = &stall->deepest->resource;
    FOREACH(member, stall->members, stall->member_count) {
        const Task *task = tasks->items[member->position];
        if (!task->blocked_by.tid && says_more_of_the_same(&task->resource, resource))
            resource = &task->resource;
    }
    incident_set_resource(incident, resource);
    incident->cause = stall->deepest->cause;

    FOREACH(member, stall->members, stall->member_count) {
        const Task *task = tasks->items[member->position];
        if (task->resource.path && !task->blocked_by.tid && !streq(task->resource.path, resource->path))
            string_replace(&incident->resource.path, NULL);
    }
}

static const Task *first_with_cause(const Incident *incident) {
    FOREACH(task, incident->tasks.items, incident->tasks.count)
        if (task_is_blocked(*task) && (*task)->cause == incident->cause)
            return *task;
    return NULL;
}

static void put_deadlock(Buffer *out, const Task *culprit) {
    buffer_puts(out, culprit->blocked_by.certainty == CERTAINTY_MEASURED ? "Deadlock" : "Likely deadlock");
    buffer_printf(out, ": a cycle of locks, with %s", culprit->comm ?: "a task");
    if (culprit->tid)
        buffer_printf(out, "[%d]", culprit->tid);
    buffer_puts(out, " in it");
}

static void put_headline(Buffer *out, const Incident *incident, const Task *example) {
    const CauseInfo *cause = cause_info(incident->cause);
    const struct RootWords *root = find_root_words(incident);
    AUTO(free) char *server = source_server(incident->resource.source);
    /* The causes' headlines say that something is broken, which a short wait does not show. A notice says no such
     * thing. */
    bool too_early_to_say = incident->kind != INCIDENT_STUCK && !cause_in(incident->cause, TRAIT_NOTICE);

    if (incident->deadlock)
        put_deadlock(out, incident->culprit);
    else if (example && too_early_to_say && incident->kind == INCIDENT_SLOW)
        buffer_printf(out, "Slow, but moving: a task keeps waiting for %s", task_waits_for(example, false));
    else if (example && too_early_to_say)
        buffer_printf(out, "A task is waiting for %s", task_waits_for(example, false));
    else if (root)
        buffer_printf(out, root->headline, incident->root.name);
    else if (cause->protocol && server)
        buffer_printf(out, "%s server %s is not answering", cause->protocol, server);
    else
        buffer_puts(out, cause->headline);
}

static const char *unit_or_cgroup(const Task *task) {
    /* A task frozen in D is in a version 1 freezer, whose hierarchy is not the one that names units. */
    if (task->cause == CAUSE_CGROUP_FROZEN && task->state == 'D')
        return NULL;
    if (!task->unit && cause_info(task->cause)->scope == SCOPE_CGROUP && !streq(task->cgroup, "/"))
        return task->cgroup;
    return task->unit;
}

void incident_summarize(Incident *incident) {
    const Task *example = first_with_cause(incident);
    Buffer text = {0};
    put_headline(&text, incident, example);

    const Resource *resource = &incident->resource;
    const char *source = resource->source ?: resource->device;
    const char *place = resource->mount ?: resource->path;
    if (example && !place && !source)
        place = unit_or_cgroup(example);
    if (place && source)
        buffer_printf(&text, " (%s, %s)", place, source);
    else if (place || source)
        buffer_printf(&text, " (%s)", place ?: source);
    buffer_putc(&text, '.');
    if (*incident->successor)
        buffer_printf(&text, " Its tasks wait on in incident %s.", incident->successor);

    free(incident->summary);
    incident->summary = buffer_take(&text);
}
