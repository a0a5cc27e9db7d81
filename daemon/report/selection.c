#include "report/selection.h"

#include <fnmatch.h>

void selection_done(Selection *selection) {
    free(selection->pids);
    strings_done(&selection->units);
    strings_done(&selection->mounts);
}

bool selection_has_span(const Selection *selection, usec_t start, usec_t end) {
    return end >= selection->since && start <= selection->until;
}

usec_t selection_overlap(const Selection *selection, usec_t start, usec_t end) {
    return usec_between(MAX(start, selection->since), MIN(end, selection->until));
}

static bool has_pid(const Selection *selection, const Task *task) {
    FOREACH(pid, selection->pids, selection->pid_count)
        if (*pid == task->pid || *pid == task->tid)
            return true;
    return selection->pid_count == 0;
}

static bool has_unit(const Selection *selection, const char *unit) {
    if (unit)
        FOREACH(pattern, selection->units.items, selection->units.count) {
            AUTO(free) char *service = xasprintf("%s.service", *pattern);
            if (fnmatch(*pattern, unit, FNM_NOESCAPE) == 0 || fnmatch(service, unit, FNM_NOESCAPE) == 0)
                return true;
        }
    return selection->units.count == 0;
}

static bool has_mount(const Selection *selection, const Resource *resource) {
    FOREACH(mount, selection->mounts.items, selection->mounts.count)
        if (streq(*mount, resource->mount))
            return true;
    return selection->mounts.count == 0;
}

static bool has_cause(const Selection *selection, Cause cause) {
    return selection->causes == 0 || cause_in(cause, selection->causes);
}

bool selection_has_task(const Selection *selection, const Task *task) {
    return has_cause(selection, task->cause) && has_pid(selection, task) && has_unit(selection, task->unit) &&
           has_mount(selection, &task->resource);
}

bool selection_has_incident(const Selection *selection, const Incident *incident) {
    if ((selection->incident && !startswith(incident->id, selection->incident)) ||
        !selection_has_span(selection, incident->start,
                            MAX(incident->end ? incident->end : incident->last_seen, incident->start)) ||
        !has_cause(selection, incident->cause))
        return false;

    bool mount = has_mount(selection, &incident->resource);
    bool task_matches = selection->pid_count == 0 && selection->units.count == 0;
    FOREACH(task, incident->tasks.items, incident->tasks.count) {
        mount = mount || has_mount(selection, &(*task)->resource);
        task_matches = task_matches || (has_pid(selection, *task) && has_unit(selection, (*task)->unit));
    }
    return mount && task_matches;
}
