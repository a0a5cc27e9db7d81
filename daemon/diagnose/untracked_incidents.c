#include "diagnose/untracked_incidents.h"

#include "diagnose/paths.h"
#include "diagnose/summary.h"

IncidentList untracked_incidents_find(const TaskList *tasks, bool pasted) {
    AUTO(stalls_done) Stalls stalls = stalls_find(tasks, pasted);
    IncidentList incidents = {0};

    FOREACH(stall, stalls.items, stalls.count) {
        AUTO(incident_unref) Incident *incident = incident_new();
        /* Only the kernel's own reports give a time or an owner, and it makes none before a task is stuck. */
        bool is_reported = pasted && stall->longest->waited_us >= SEC;
        incident->kind = is_reported || stall->deadlock ? INCIDENT_STUCK : INCIDENT_TRANSIENT;
        incident->deadlock = stall->deadlock;
        incident->culprit = task_ref(stall->culprit);
        FOREACH(member, stall->members, stall->member_count) {
            Task *task = tasks->items[member->position];
            task_list_add(&incident->tasks, task);
            incident->peak_tasks += task_is_blocked(task);
            if (task_is_blocked(task) && !incident->first_tid && task->waited_us == stall->longest->waited_us)
                incident->first_tid = task->tid;
        }
        incident->blocked_tasks = incident->peak_tasks;
        incident_take_stall(incident, stall, tasks);
        incident_infer_path(incident);
        incident_summarize(incident);
        incident_list_add(&incidents, incident);
    }
    incident_list_sort_worst_first(&incidents);
    return incidents;
}
