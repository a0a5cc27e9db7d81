#include "diagnose/root_record.h"

#include "diagnose/paths.h"

/* Where tasks are the end of it, the path is that of the longest wait behind the culprit. */
static Task *find_first_task(const Triage *triage, const Stall *stall) {
    if (triage_finding(triage, stall)->layers.count > 0 || !stall->culprit)
        return stall->longest;
    Task *first = NULL;
    FOREACH(member, stall->members, stall->member_count) {
        Task *task = triage->tasks.items[member->position];
        if (!task_is_blocked(task) || !task->blocked_by.tid || (first && compare_longest_wait_first(&task, &first) > 0))
            continue;
        size_t end = member->position;
        while (triage->stalls.holders[end] != NO_HOLDER)
            end = triage->stalls.holders[end];
        if (triage->tasks.items[end] == stall->culprit)
            first = task;
    }
    return first ?: stall->longest;
}

static void take_path(RootRecord *record, Incident *incident, const Triage *triage, const Stall *stall) {
    const Finding *finding = triage_finding(triage, stall);
    incident_trace_path(incident, find_first_task(triage, stall), &finding->layers);
    *record = (RootRecord){.key = finding->key, .waited_us = stall->longest->waited_us};
}

static void take_readings(Incident *incident, const Finding *finding) {
    readings_done(&incident->layers);
    FOREACH(reading, finding->readings, finding->reading_count)
        readings_add_copy(&incident->layers, *reading);
}

/* Whoever froze, suspended or stopped it first stays. Who does most of the I/O is taken at the worst. */
static bool take_actor(Incident *incident, const Actor *found) {
    const Actor *known = &incident->actor;
    bool is_news = found->process && (!known->process || found->certainty > known->certainty);
    if (is_news || (found->process && found->share > known->share))
        actor_assign(&incident->actor, found);
    return is_news;
}

static bool should_replace(RootRecord *record, const Incident *incident, const Triage *triage, const Finding *finding,
                           IncidentKind verdict, bool is_revised) {
    Severity known = node_severity(incident_root(incident)), found = finding_severity(finding);
    /* What is found of a stuck incident's tasks while they drain is not what they were stuck on. */
    if (verdict != incident->kind && known > SEVERITY_NONE)
        return false;
    if (known == SEVERITY_NONE ? found > SEVERITY_NONE || is_revised
                               : verdict == INCIDENT_STUCK && (found > known || (is_revised && found > SEVERITY_NONE)))
        return true;
    if (!record->differs_mono)
        record->differs_mono = triage->time_mono;
    /* A slow device has its quiet moments. */
    return verdict == incident->kind && (found > SEVERITY_NONE || verdict == INCIDENT_STUCK) &&
           triage->time_mono - record->differs_mono >= triage->settings->after_us;
}

static RootNews take_root(RootRecord *record, Incident *incident, const Triage *triage, const Stall *stall,
                          IncidentKind verdict, bool is_revised) {
    const Finding *finding = triage_finding(triage, stall);
    const Node *known = incident_root(incident), *found = path_root(&finding->layers);
    if (incident->path.count > 0 && finding->is_pending)
        return ROOT_UNCHANGED;

    bool is_same = incident->path.count > 0 && record->key == finding->key && known->condition == found->condition;
    if (!is_same) {
        if (incident->path.count > 0 && !should_replace(record, incident, triage, finding, verdict, is_revised))
            return ROOT_UNCHANGED;
        bool is_news = known->condition != found->condition || found->condition != CONDITION_NONE;
        take_path(record, incident, triage, stall);
        take_readings(incident, finding);
        actor_assign(&incident->actor, &finding->actor);
        return is_news ? ROOT_CHANGED : ROOT_UNCHANGED;
    }

    record->differs_mono = 0;
    bool has_layers = finding->layers.count > 0;
    /* One sample's glance at the counters says less than the recorder's long watch. */
    AUTO(node_done) Node surer = {0};
    if (known->certainty > found->certainty && has_layers)
        node_assign(&surer, known);
    if (is_revised || (has_layers && stall->longest->waited_us >= record->waited_us))
        take_path(record, incident, triage, stall);
    else if (found->condition != CONDITION_NONE)
        node_assign(&incident->path.items[incident->path.count - 1], found);
    if (surer.name)
        node_assign(&incident->path.items[incident->path.count - 1], &surer);
    take_readings(incident, finding);
    return take_actor(incident, &finding->actor) ? ROOT_GOT_ACTOR : ROOT_UNCHANGED;
}

RootNews root_record_update(RootRecord *record, Incident *incident, const Triage *triage, const Stall *stall,
                            IncidentKind verdict, bool is_revised) {
    RootNews news = take_root(record, incident, triage, stall, verdict, is_revised);
    usec_t lost_us = 0;
    FOREACH(task, incident->tasks.items, incident->tasks.count)
        lost_us += (*task)->cause == CAUSE_CPU_WAIT ? (*task)->waited_us : 0;
    if (lost_us > 0 && incident_root_is_at_fault(incident))
        measurements_set(&incident->path.items[incident->path.count - 1].readings, MEASURE_LOST_US, (double)lost_us);
    return news;
}
