#include "model/actor.h"

static const char *const names[ACTION_COUNT] = {
    [ACTION_FROZE] = "froze",   [ACTION_SUSPENDED] = "suspended", [ACTION_STOPPED] = "stopped",
    [ACTION_FILLED] = "filled", [ACTION_FLOODED] = "flooded",     [ACTION_HOGGED] = "hogged",
};

void actor_assign(Actor *actor, const Actor *source) {
    Actor copy = *source;
    copy.process = source->process ? task_copy(source->process) : NULL;
    actor_done(actor);
    *actor = copy;
}

void actor_done(Actor *actor) {
    task_unref(actor->process);
    *actor = (Actor){0};
}

void actor_pack(const Actor *actor, Buffer *out) {
    buffer_append(out, actor, sizeof(*actor));
    const Task *process = actor->process;
    if (!process)
        return;
    buffer_pack_u64(out, process->pid);
    const char *texts[] = {process->comm, process->cgroup, process->unit, process->container};
    FOREACH(text, texts, ELEMENTS(texts))
        buffer_pack_string(out, *text);
    pod_pack(process->pod, out);
    FOREACH(argument, process->cmdline.items, process->cmdline.count)
        buffer_pack_string(out, *argument);
    buffer_pack_string(out, NULL);
}

Actor actor_unpack(Cursor *cursor) {
    Actor actor;
    if (!cursor_copy(cursor, &actor, sizeof(actor)) || !actor.process)
        return (Actor){0};
    Task *process = actor.process = task_new();
    process->pid = process->tid = (pid_t)cursor_u64(cursor);
    char **texts[] = {&process->comm, &process->cgroup, &process->unit, &process->container};
    FOREACH(text, texts, ELEMENTS(texts))
        **text = xstrdup(cursor_string(cursor));
    Pod pod = pod_unpack(cursor);
    task_set_pod(process, pod.uid ? &pod : NULL);
    for (const char *argument; (argument = cursor_string(cursor));)
        strings_add(&process->cmdline, argument);
    return actor;
}

const char *action_name(Action action) {
    return names[action];
}

Action action_from_name(const char *name) {
    return name ? MAX(NAME_INDEX(names, name), ACTION_NONE) : ACTION_NONE;
}

void actor_describe_deed(const Actor *actor, Buffer *out) {
    if (actor->action == ACTION_FILLED)
        buffer_printf(out, "likely wrote about %u%% of the recent data", actor->share);
    else if (actor->action == ACTION_FLOODED)
        buffer_printf(out, "likely did about %u%% of the recent I/O", actor->share);
    else if (actor->action == ACTION_HOGGED)
        buffer_printf(out, "used about %u%% of the CPU time", actor->share);
    else
        buffer_printf(out, "%s%s it", actor->certainty == CERTAINTY_LIKELY ? "likely " : "", names[actor->action]);
}
