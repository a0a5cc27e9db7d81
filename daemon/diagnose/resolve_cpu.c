#include "diagnose/resolve_cpu.h"

const Reading *resolution_ask_cpu_users(Resolution *resolution) {
    return resolution_request(resolution,
                              &(ReadingRequest){.kind = READING_CPU_USERS, .pid = resolution->origin->task->tid});
}

void resolve_cpu(Resolution *resolution) {
    const Task *task = resolution->task;
    if (task->cause != CAUSE_CPU_WAIT)
        return;
    const Reading *users = resolution_ask_cpu_users(resolution);
    const Reading *quota = task->cpu_limit ? resolution_ask(resolution, READING_CPU_LIMIT, task->cpu_limit) : NULL;
    /* The quota may just have been lifted. */
    if (task->cpu_limit && !(quota && reading_has(quota, MEASURE_QUOTA_PERCENT)))
        return;
    Thing *root =
        resolution_link(resolution, CERTAINTY_MEASURED, quota ? NODE_CGROUP : NODE_CPU, task->cpu_limit ?: "cpu");
    if (!root)
        return;
    root->node.condition = quota ? CONDITION_CPU_LIMIT : CONDITION_OVERLOADED;
    root->node.detail = xstrdup(quota ? quota->label : NULL);
    thing_take_values(root, quota ?: users);
}
