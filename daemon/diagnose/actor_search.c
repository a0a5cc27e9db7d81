#include "diagnose/actor_search.h"

#include <sys/sysmacros.h>

#include "diagnose/resolve_cpu.h"

#define LEAST_SHARE 0.5
/* Whoever filled a pool may have ended. A process that has written less than this is not taken for it. */
#define LEAST_FILL_BYTES (64.0 * 1024 * 1024)
#define LEAST_FILL_SHARE 0.05

static Actor ask_actor(Resolution *resolution, ReadingRequest request, const char *object) {
    AUTO(free) char *subject = xasprintf("%s %s", action_name(request.action), object);
    request.subject = subject;
    request.kind = READING_ACTOR;
    request.onset = resolution->origin->task->since;
    const Reading *reading = resolution_request(resolution, &request);
    return reading ? reading->actor : (Actor){0};
}

static double recent_bytes(const Dependency *user) {
    return measurements_get(&user->values, MEASURE_RECENT_BYTES);
}

const Dependency *io_users_find_top(const Reading *users, double *ret_bytes, double *ret_total) {
    const Dependency *top = NULL;
    *ret_bytes = *ret_total = 0;
    FOREACH(user, users->dependencies, users->dependency_count) {
        double bytes = 0;
        FOREACH(other, users->dependencies, users->dependency_count)
            if (other == user || (user->detail && streq(other->detail, user->detail)))
                bytes += recent_bytes(other);
        if (!top || bytes > *ret_bytes || (bytes == *ret_bytes && recent_bytes(user) > recent_bytes(top))) {
            top = user;
            *ret_bytes = bytes;
        }
        *ret_total += recent_bytes(user);
    }
    return top;
}

static Actor find_heaviest_user(Resolution *resolution, const Thing *device, Action action) {
    AUTO(free) char *subject = xasprintf("%s %s", action_name(action), device->subject);
    char *name = device->subject;
    const Reading *users = resolution_request(
        resolution,
        &(ReadingRequest){.kind = READING_IO_USERS, .subject = subject, .names = {&name, 1}, .action = action});
    double bytes, total;
    const Dependency *top = users ? io_users_find_top(users, &bytes, &total) : NULL;
    if (!top)
        return (Actor){0};

    /* The device also has the I/O of the kernel, and of processes that have ended. */
    const Reading counters = {.values = device->node.readings};
    double least = MIN(reading_value(&counters, MEASURE_DATA_BYTES) * LEAST_FILL_SHARE, LEAST_FILL_BYTES);
    if (action == ACTION_FLOODED)
        total =
            MAX(total, reading_gain(&counters, MEASURE_READ_BYTES) + reading_gain(&counters, MEASURE_WRITTEN_BYTES));
    if (bytes <= MAX(total * LEAST_SHARE, action == ACTION_FILLED ? least : 0))
        return (Actor){0};

    AUTO(free) char *process = xasprintf("%s[%d]", top->name, top->pid);
    Actor actor = ask_actor(resolution, (ReadingRequest){.action = action, .pid = top->pid}, process);
    if (actor.process)
        actor.share = (unsigned)(100 * bytes / total);
    return actor;
}

static Actor find_suspender(Resolution *resolution, const Thing *device) {
    const Measurements *values = &device->node.readings;
    char *name = device->node.detail ?: device->subject;
    dev_t number =
        makedev((unsigned)measurements_get(values, MEASURE_MAJOR), (unsigned)measurements_get(values, MEASURE_MINOR));
    return ask_actor(resolution, (ReadingRequest){.action = ACTION_SUSPENDED, .device = number, .names = {&name, 1}},
                     name);
}

static Actor find_cpu_hog(Resolution *resolution) {
    const Reading *users = resolution_ask_cpu_users(resolution);
    const Dependency *top = users && users->dependency_count > 0 ? users->dependencies : NULL;
    double percent = top ? measurements_get(&top->values, MEASURE_CPU_PERCENT) : 0;
    if (!top || percent <= 100 * LEAST_SHARE)
        return (Actor){0};
    AUTO(free) char *process = xasprintf("%s[%d]", top->name, top->pid);
    Actor actor = ask_actor(resolution, (ReadingRequest){.action = ACTION_HOGGED, .pid = top->pid}, process);
    if (actor.process) {
        actor.share = (unsigned)percent;
        actor.certainty = CERTAINTY_MEASURED;
    }
    return actor;
}

Actor actor_search_stopper(Resolution *resolution, pid_t pid) {
    AUTO(free) char *process = xasprintf("%d", pid);
    return ask_actor(resolution, (ReadingRequest){.action = ACTION_STOPPED, .pid = pid}, process);
}

Actor actor_search(Resolution *resolution, const Thing *root) {
    switch (root->node.condition) {
    case CONDITION_FROZEN:
        return ask_actor(resolution, (ReadingRequest){.action = ACTION_FROZE, .resource = *root->resource},
                         resource_identity(root->resource));
    case CONDITION_SUSPENDED:
        return find_suspender(resolution, root);
    case CONDITION_STOPPED:
    case CONDITION_TRACED:
        return actor_search_stopper(resolution, root->node.tid);
    case CONDITION_OVERLOADED:
        return find_cpu_hog(resolution);
    case CONDITION_OUT_OF_DATA:
    case CONDITION_OUT_OF_METADATA:
        return find_heaviest_user(resolution, root, ACTION_FILLED);
    case CONDITION_SATURATED:
        return find_heaviest_user(resolution, root, ACTION_FLOODED);
    default:
        return (Actor){0};
    }
}
