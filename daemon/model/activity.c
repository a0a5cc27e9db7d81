#include "model/activity.h"

const char *pressure_name(Pressure pressure) {
    static const char *const names[PRESSURE_COUNT] = {
        [PRESSURE_CPU] = "cpu", [PRESSURE_IO] = "io", [PRESSURE_MEMORY] = "memory"};
    return names[pressure];
}

Task *task_as_program(const Task *task) {
    Task *program = task_new();
    program->pid = task->pid;
    program->kernel_thread = task->kernel_thread;
    program->comm = task->comm ? xstrndup(task->comm, task_kind_length(task)) : NULL;
    program->unit = xstrdup(task->unit);
    task_set_pod(program, task->pod);
    return program;
}

uint64_t task_owner_key(const Task *task) {
    return hash_string(HASH_SEED, task->pod ? task->pod->uid : task->unit);
}

void activity_done(Activity *activity) {
    FOREACH(use, activity->uses, activity->count)
        task_unref(use->program);
    free(activity->uses);
    *activity = (Activity){0};
}
