#include "recorder/incident_log.h"

/* During a boot or a shutdown nobody can log in, and the console is all that there is to read. A slow incident does not
 * count, because healthy boots have those. */
static bool needs_console(const IncidentLog *log, const Incident *incident) {
    return !log->phase->up && incident_is_warning(incident) && log->settings->log.kernel_log != TRISTATE_NO;
}

static bool wants_kernel_log(const IncidentLog *log, const Incident *incident) {
    if (log->settings->log.kernel_log != TRISTATE_AUTO)
        return log->settings->log.kernel_log == TRISTATE_YES;
    return needs_console(log, incident) || log->phase->overdue || !log_pipeline_health(log->writer->pipeline).writable;
}

static void tell_kernel_log(IncidentLog *log, const Incident *incident) {
    if (!wants_kernel_log(log, incident) || strings_have(&log->in_kernel_log, incident->id))
        return;
    if (announce_to_kernel_log(log->announcer, incident, incident->end ? INCIDENT_CLOSED : INCIDENT_OPENED))
        strings_add(&log->in_kernel_log, incident->id);
}

/* The first line may have scrolled away, or have come before the root was known. */
static void remind_console(IncidentLog *log, const Incident *incident) {
    if (needs_console(log, incident) && strings_have(&log->in_kernel_log, incident->id))
        announce_to_kernel_log(log->announcer, incident, INCIDENT_UPDATED);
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
    remind_console(log, incident);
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
    log_pipeline_carry(log->writer->pipeline);
    if (news->event == INCIDENT_CLOSED)
        announce_end(log, news);
    else if (news->notable)
        announce_update(log, news);
}

void incident_log_catch_up(IncidentLog *log) {
    if (log->open.count > 0)
        log_pipeline_carry(log->writer->pipeline);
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
