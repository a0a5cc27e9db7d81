#include "recorder/incident_log.h"

static void tell_kernel_log(IncidentLog *log, const Incident *incident) {
    Tristate setting = log->settings->log.kernel_log;
    bool wanted =
        setting == TRISTATE_AUTO ? !log_pipeline_health(log->writer->pipeline).writable : setting == TRISTATE_YES;
    if (wanted && !strings_have(&log->in_kernel_log, incident->id) && announce_to_kernel_log(log->announcer, incident))
        strings_add(&log->in_kernel_log, incident->id);
}

/* To the site's command, an incident that relapses has never ended. */
static void take_back_end(IncidentLog *log, const Incident *incident) {
    FOREACH(ended, log->may_relapse.items, log->may_relapse.count)
        if (streq((*ended)->id, incident->id)) {
            incident_list_remove(&log->may_relapse, *ended);
            return;
        }
}

static void announce_update(IncidentLog *log, const IncidentNews *news) {
    Incident *incident = news->incident;
    take_back_end(log, incident);
    if (!incident_list_has(&log->open, incident))
        incident_list_add(&log->open, incident);
    if (announce(log->announcer, incident, news->event, false) && !strings_have(&log->announced, incident->id))
        strings_add(&log->announced, incident->id);
    /* A site's command that passes over slow incidents must hear when one gets stuck. */
    if (news->event == INCIDENT_OPENED || news->got_stuck)
        announce_to_command(log->announcer, incident, INCIDENT_OPENED);
    log->totals[incident->cause] += news->got_stuck;
}

static void announce_end(IncidentLog *log, const IncidentNews *news) {
    Incident *incident = news->incident;
    if (incident_list_has(&log->open, incident))
        tell_kernel_log(log, incident);
    announce(log->announcer, incident, INCIDENT_CLOSED, news->resumed || strings_have(&log->announced, incident->id));
    if (incident_may_relapse(incident) && *log->settings->command)
        incident_list_add(&log->may_relapse, incident);
    else
        announce_to_command(log->announcer, incident, INCIDENT_CLOSED);
    strings_remove(&log->announced, incident->id);
    strings_remove(&log->in_kernel_log, incident->id);
    incident_list_remove(&log->open, incident);
}

void incident_log_write(IncidentLog *log, const IncidentNews *news) {
    record_writer_incident(log->writer, news->incident, news->event, news->first_task, news->first_evidence,
                           news->notable);
    if (news->event == INCIDENT_CLOSED)
        announce_end(log, news);
    else if (news->notable)
        announce_update(log, news);
}

void incident_log_catch_up(IncidentLog *log) {
    FOREACH(incident, log->open.items, log->open.count)
        tell_kernel_log(log, *incident);
}

void incident_log_confirm_ends(IncidentLog *log, usec_t time) {
    for (size_t i = 0; i < log->may_relapse.count;) {
        Incident *ended = log->may_relapse.items[i];
        if (incident_may_relapse_at(ended->end, time, log->settings->after_us)) {
            i++;
            continue;
        }
        announce_to_command(log->announcer, ended, INCIDENT_CLOSED);
        incident_list_remove(&log->may_relapse, ended);
    }
}

void incident_log_done(IncidentLog *log) {
    incident_list_done(&log->may_relapse);
    incident_list_done(&log->open);
    strings_done(&log->announced);
    strings_done(&log->in_kernel_log);
}
