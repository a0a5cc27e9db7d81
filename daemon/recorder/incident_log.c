#include "recorder/incident_log.h"

#include "base/loop.h"
#include "diagnose/summary.h"
#include "track/evidence_reader.h"
#include "track/wait_events.h"

#define EVIDENCE_PATIENCE_US (500 * MSEC)
#define MAX_EVIDENCE 8
#define FIRST_UPDATE_FACTOR 6 /* times `after`: a minute by default */
#define LONGEST_NEWS_PAUSE_US (30 * SEC)

/* A case's userdata. */
typedef struct Watch {
    IncidentLog *log;
    Case *c;
    Incident *incident;
    EvidenceReader *reader;
    bool fetching;
    usec_t entry_mono; /* when the next entry is written even without its evidence; 0 if none is due */
    usec_t opened_mono, update_mono, news_mono;
    size_t evidence_written;
    bool written, announced;
    IncidentKind written_kind;
} Watch;

static void on_facts(HostEvidence *facts, void *userdata) {
    Watch *watch = userdata;
    Incident *incident = watch->incident;
    watch->fetching = false;
    timer_arm(watch->log->settled, 0);
    if (facts->names.count == 0)
        return;

    /* The first reading and the latest ones stay. */
    if (incident->evidence_count == MAX_EVIDENCE) {
        facts_done(&incident->evidence[1]);
        memmove(&incident->evidence[1], &incident->evidence[2], (MAX_EVIDENCE - 2) * sizeof(HostEvidence));
        incident->evidence_count--;
        watch->evidence_written -= watch->evidence_written > 1;
    }
    *ARRAY_PUSH(incident->evidence, incident->evidence_count) = TAKE_VALUE(*facts, (HostEvidence){0});
    incident_summarize(incident);
}

static pid_t witness_of(const Incident *incident) {
    FOREACH(task, incident->tasks.items, incident->tasks.count)
        if (!(*task)->kernel_thread && (*task)->resource.mount &&
            streq((*task)->resource.mount, incident->resource.mount))
            return (*task)->pid;
    return 0;
}

static void prepare_entry(Watch *watch, usec_t now_mono) {
    const Incident *incident = watch->incident;
    watch->entry_mono = now_mono + EVIDENCE_PATIENCE_US;
    if (watch->fetching)
        return;
    watch->fetching = true;
    evidence_fetch(watch->reader, incident->cause, &incident->resource, witness_of(incident), incident->start, on_facts,
                   watch);
}

static void write_news(Watch *watch, IncidentEvent event, bool notable, usec_t now_mono) {
    const Incident *incident = watch->incident;
    /* The closing has every task again, with the whole length of its wait. */
    record_writer_incident(watch->log->writer, incident, event,
                           event == INCIDENT_CLOSED ? 0 : watch->c->unchanged_tasks, watch->evidence_written, notable);
    watch->c->unchanged_tasks = incident->tasks.count;
    watch->evidence_written = incident->evidence_count;
    watch->news_mono = now_mono + MIN((now_mono - watch->opened_mono) / 4, LONGEST_NEWS_PAUSE_US);
}

static void write_entry(Watch *watch, usec_t now_mono) {
    Case *c = watch->c;
    IncidentLog *log = watch->log;
    /* An incident may have ended before its opening was written. */
    Incident *incident = watch->incident;
    usec_t end = TAKE_VALUE(incident->end, 0);
    IncidentEvent event = watch->written || c->resumed ? INCIDENT_UPDATED : INCIDENT_OPENED;
    bool got_stuck = incident->kind == INCIDENT_STUCK &&
                     (event == INCIDENT_OPENED || (watch->written && watch->written_kind != INCIDENT_STUCK));

    write_news(watch, event, true, now_mono);
    watch->announced = announce(log->announcer, incident, event, false) || watch->announced || c->resumed;
    if (event == INCIDENT_OPENED || got_stuck)
        announce_to_command(log->announcer, incident, INCIDENT_OPENED);
    log->totals[incident->cause] += got_stuck;
    incident->end = end;

    watch->written = true;
    watch->written_kind = incident->kind;
    watch->entry_mono = 0;
    c->revised = false;
    usec_t shortest_us = FIRST_UPDATE_FACTOR * MAX(log->settings->after_us, log->settings->period_us);
    watch->update_mono = now_mono + reminder_pause(usec_between(incident->start, incident->last_seen), shortest_us);
}

static void tell_kernel_log(Watch *watch) {
    const IncidentLog *log = watch->log;
    Tristate wanted = log->settings->log.kernel_log;
    if (watch->written && !watch->c->in_kernel_log &&
        (wanted == TRISTATE_YES || (wanted == TRISTATE_AUTO && !log_pipeline_health(log->writer->pipeline).writable)))
        watch->c->in_kernel_log = announce_to_kernel_log(log->announcer, watch->incident);
}

static void release(IncidentLog *log, Case *c) {
    Watch *watch = c->userdata;
    if (watch)
        evidence_reader_free(watch->reader);
    free(watch);
    cases_release(log->cases, c);
}

static void follow(Watch *watch, usec_t now_mono, bool stopping) {
    const Case *c = watch->c;
    const Incident *incident = watch->incident;
    bool may_tell = now_mono >= watch->news_mono || stopping;
    bool worsened = watch->written && watch->written_kind != incident->kind;
    if (!watch->entry_mono && !c->closed && (now_mono >= watch->update_mono || worsened || (c->revised && may_tell)))
        prepare_entry(watch, now_mono);

    if (watch->entry_mono ? !watch->fetching || now_mono >= watch->entry_mono || c->closed || stopping
                          : !watch->written)
        write_entry(watch, now_mono);
    else if (!watch->entry_mono && !c->closed && may_tell &&
             (incident->tasks.count > watch->c->unchanged_tasks || incident->evidence_count > watch->evidence_written))
        write_news(watch, INCIDENT_UPDATED, false, now_mono);
    tell_kernel_log(watch);
}

usec_t incident_log_write(IncidentLog *log, usec_t now_mono) {
    bool stopping = now_mono == USEC_NEVER;
    if (stopping)
        now_mono = clock_now(CLOCK_MONOTONIC);
    usec_t next_mono = USEC_NEVER;

    for (Case *c = cases_first(log->cases), *following; c; c = following) {
        following = c->next;
        Watch *watch = c->userdata;
        if (!watch) {
            watch = c->userdata = NEW(Watch);
            *watch = (Watch){.log = log,
                             .c = c,
                             .incident = c->incident,
                             .reader = evidence_reader_new(log->probes),
                             .opened_mono = now_mono};
        }
        /* All that is left to say of an earlier run's incident may be its end. */
        if (c->resumed && c->closed && !watch->written)
            watch->announced = true;
        else
            follow(watch, now_mono, stopping);
        if (watch->entry_mono)
            next_mono = MIN(next_mono, watch->entry_mono);
        if (!c->closed)
            continue;

        write_news(watch, INCIDENT_CLOSED, true, now_mono);
        announce(log->announcer, c->incident, INCIDENT_CLOSED, watch->announced);
        announce_to_command(log->announcer, c->incident, INCIDENT_CLOSED);
        release(log, c);
    }
    return next_mono;
}

IncidentList incident_log_open(const IncidentLog *log) {
    IncidentList incidents = {0};
    for (Case *c = cases_first(log->cases); c; c = c->next)
        if (!c->closed && c->userdata && ((Watch *)c->userdata)->written)
            incident_list_add(&incidents, c->incident);
    return incidents;
}

void incident_log_done(IncidentLog *log) {
    while (cases_first(log->cases))
        release(log, cases_first(log->cases));
}
