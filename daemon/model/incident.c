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
    FOREACH(facts, incident->evidence, incident->evidence_count)
        facts_done(facts);
    free(incident->evidence);
    free(incident);
}

const char *incident_kind_name(IncidentKind kind) {
    return kind == INCIDENT_STUCK ? "stuck" : kind == INCIDENT_SLOW ? "slow" : "brief";
}

bool incident_is_warning(const Incident *incident) {
    return incident->kind == INCIDENT_STUCK && !cause_in(incident->cause, TRAIT_NOTICE);
}

void incident_list_add(IncidentList *list, Incident *incident) {
    *ARRAY_PUSH(list->items, list->count) = incident_ref(incident);
}

void incident_list_done(IncidentList *list) {
    FOREACH(incident, list->items, list->count)
        incident_unref(*incident);
    free(list->items);
    *list = (IncidentList){0};
}
