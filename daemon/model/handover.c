#include "model/handover.h"

void handover_done(Handover *handover) {
    free(handover->waits);
    free(handover->incidents);
    *handover = (Handover){0};
}

KnownIncident known_incident_from(const Incident *incident, uint64_t key) {
    KnownIncident known = {
        .key = key,
        .kind = incident->kind,
        .cause = incident->cause,
        .start = incident->start,
        .peak_time = incident->peak_time,
        .peak_tasks = incident->peak_tasks,
        .blocked_tasks = incident->blocked_tasks,
        .first_tid = incident->first_tid,
    };
    string_copy(known.id, sizeof(known.id), incident->id);
    string_copy(known.summary, sizeof(known.summary), incident->summary);
    return known;
}

Incident known_incident_view(const KnownIncident *known) {
    Incident incident = {
        .kind = known->kind,
        .cause = known->cause,
        .start = known->start,
        .peak_time = known->peak_time,
        .peak_tasks = known->peak_tasks,
        .blocked_tasks = known->blocked_tasks,
        .first_tid = known->first_tid,
        .summary = (char *)known->summary,
    };
    string_copy(incident.id, sizeof(incident.id), known->id);
    return incident;
}
