#include "model/incident.h"

Incident *incident_new(void) {
    Incident *incident = NEW(Incident);
    incident->refs = 1;
    return incident;
}

Incident *incident_ref(Incident *incident) {
    if (incident)
        incident->refs++;
    return incident;
}

void incident_unref(Incident *incident) {
    if (!incident || --incident->refs > 0)
        return;
    free(incident->host);
    resource_done(&incident->resource);
    free(incident->summary);
    task_unref(incident->culprit);
    task_list_done(&incident->tasks);
    path_done(&incident->path);
    actor_done(&incident->actor);
    readings_done(&incident->layers);
    FOREACH(evidence, incident->evidence, incident->evidence_count)
        readings_done(&evidence->readings);
    free(incident->evidence);
    free(incident);
}

bool incident_may_relapse(const Incident *incident) {
    return (incident_root_is_at_fault(incident) || cause_is_sleep(incident->cause)) && !*incident->successor;
}

const char *incident_kind_name(IncidentKind kind) {
    static const char *const names[] = {
        [INCIDENT_STUCK] = "stuck", [INCIDENT_SLOW] = "slow", [INCIDENT_TRANSIENT] = "brief"};
    return names[kind];
}

const char *incident_event_name(IncidentEvent event) {
    static const char *const names[] = {
        [INCIDENT_OPENED] = "opened", [INCIDENT_UPDATED] = "updated", [INCIDENT_CLOSED] = "closed"};
    return names[event];
}

bool incident_is_warning(const Incident *incident) {
    return incident->kind == INCIDENT_STUCK && !cause_in(incident->cause, TRAIT_NOTICE);
}

const Task *incident_lead_task(const Incident *incident) {
    if (incident->culprit)
        return incident->culprit;
    const Task *first = incident->first_tid ? task_list_find(&incident->tasks, incident->first_tid) : NULL;
    if (first || incident->tasks.count == 0)
        return first;
    return incident->tasks.items[0];
}

usec_t incident_duration(const Incident *incident) {
    return incident->start ? usec_between(incident->start, incident->end ? incident->end : incident->last_seen) : 0;
}

static double harm(const Incident *incident) {
    if (!incident->end)
        return incident->blocked_tasks;
    return (double)incident->peak_tasks * (double)incident_duration(incident);
}

int incident_compare_worst(const Incident *a, const Incident *b) {
    if (incident_is_warning(a) != incident_is_warning(b))
        return incident_is_warning(a) ? -1 : 1;
    if (!a->end != !b->end)
        return a->end ? 1 : -1;
    if (harm(a) != harm(b))
        return harm(a) > harm(b) ? -1 : 1;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return compare_pids(&a->first_tid, &b->first_tid);
}

void incident_list_add(IncidentList *list, Incident *incident) {
    *ARRAY_PUSH(list->items, list->count) = incident_ref(incident);
}

bool incident_list_has(const IncidentList *list, const Incident *incident) {
    FOREACH(item, list->items, list->count)
        if (*item == incident)
            return true;
    return false;
}

void incident_list_remove(IncidentList *list, Incident *incident) {
    size_t kept = 0;
    FOREACH(item, list->items, list->count)
        if (*item != incident)
            list->items[kept++] = *item;
    if (TAKE_VALUE(list->count, kept) > kept)
        incident_unref(incident);
}

static int worst_first(const void *a, const void *b) {
    return incident_compare_worst(*(Incident *const *)a, *(Incident *const *)b);
}

void incident_list_sort_worst_first(IncidentList *list) {
    if (list->count > 0)
        qsort(list->items, list->count, sizeof(Incident *), worst_first);
}

void incident_list_done(IncidentList *list) {
    FOREACH(incident, list->items, list->count)
        incident_unref(*incident);
    free(list->items);
    *list = (IncidentList){0};
}
