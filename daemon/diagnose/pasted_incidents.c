#include "diagnose/pasted_incidents.h"

#include "diagnose/resolve_tasks.h"
#include "diagnose/summary.h"

static int compare_worst_first(const void *a, const void *b) {
    const Incident *x = *(Incident *const *)a, *y = *(Incident *const *)b;
    if (incident_is_warning(x) != incident_is_warning(y))
        return incident_is_warning(x) ? -1 : 1;
    if (x->peak_tasks != y->peak_tasks)
        return x->peak_tasks > y->peak_tasks ? -1 : 1;
    return x->start != y->start ? (x->start < y->start ? -1 : 1) : x->first_tid - y->first_tid;
}

IncidentList look_diagnose(const TaskList *tasks, usec_t time, usec_t after_us) {
    holders_infer(tasks);
    AUTO(groups_done) Groups groups = chains_group(tasks, time == 0);
    IncidentList incidents = {0};

    FOREACH(group, groups.items, groups.count) {
        AUTO(incident_unref) Incident *incident = incident_new();
        incident->kind = group->longest_us >= after_us || group->deadlock ? INCIDENT_STUCK : INCIDENT_TRANSIENT;
        incident->start = time ? usec_between(group->longest_us, time) : 0;
        incident->last_seen = incident->peak_time = time;
        incident->deadlock = group->deadlock;
        incident->culprit = task_ref(group->culprit);
        FOREACH(index, group->members, group->member_count) {
            Task *task = tasks->items[*index];
            task_list_add(&incident->tasks, task);
            incident->peak_tasks += task_is_blocked(task);
            if (task_is_blocked(task) && !incident->first_tid && task->waited_us == group->longest_us)
                incident->first_tid = task->tid;
        }
        incident->blocked_tasks = incident->peak_tasks;
        incident_take_root(incident, group, tasks);
        incident_summarize(incident);
        incident_list_add(&incidents, incident);
    }
    if (incidents.count > 0)
        qsort(incidents.items, incidents.count, sizeof(Incident *), compare_worst_first);
    return incidents;
}
