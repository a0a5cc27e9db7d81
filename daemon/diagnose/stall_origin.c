#include "diagnose/stall_origin.h"

/* A task that waits for a lock stands for no request, unless there is nobody better. */
static bool awaits_request(const Origin *origin, const Wait *wait) {
    const Task *task = wait->task;
    return !wait->slow && (cause_is_storage(task->cause) || task == origin->task) && !task_awaits_heap(task);
}

Origin origin_make(const Stall *stall, Wait *const *waits, const TaskList *tasks, usec_t after_us) {
    Origin origin = {.task = stall->deepest, .resource = stall_resource(stall, tasks), .after_us = after_us};
    FOREACH(member, stall->members, stall->member_count) {
        const Wait *wait = waits[member->position];
        Task *task = wait->task;
        if (!task_is_blocked(task) || (cause_is_sleep(task->cause) && task != origin.task))
            continue;
        if (!origin.witness && !task->kernel_thread && task->resource.mount &&
            streq(task->resource.mount, origin.resource->mount))
            origin.witness = task->pid;
        if (!wait->slow)
            origin.waited_us = MAX(origin.waited_us, task->waited_us);
        if (task->blocked_by.tid)
            continue;
        task_list_add(&origin.company, task);
        usec_t sleep_us = task->waited_us / (wait->wakeups + 1);
        if (sleep_us > origin.request_us && awaits_request(&origin, wait))
            origin.request_us = sleep_us;
    }
    return origin;
}
