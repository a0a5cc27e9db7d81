#include "track/followed_incidents.h"

#include <uthash.h>

#include "base/loop.h"
#include "track/evidence_reader.h"
#include "track/wait_schedule.h"

#define EVIDENCE_TIMEOUT_US (500 * MSEC)
#define MAX_EVIDENCE 8
#define FIRST_REMINDER_FACTOR 6 /* times `after`: a minute by default */
#define LONGEST_QUIET_US (30 * SEC)

typedef struct FollowedIncident {
    Incident *incident;
    FollowedIncidents *owner;
    EvidenceReader *reader;
    bool resumed, relapsed, revised, closed;

    /* What has been told. */
    bool told;
    IncidentKind told_kind;
    size_t told_tasks, told_evidence;

    usec_t opened_mono;
    usec_t notable_mono;  /* a notable event is waiting for its evidence until then; 0 if none is */
    usec_t reminder_mono; /* when the next is due, whatever happens */
    usec_t quiet_mono;    /* lesser news waits until then */
    UT_hash_handle hh;
} FollowedIncident;

static void on_evidence(HostEvidence evidence, void *userdata) {
    FollowedIncident *item = userdata;
    Incident *incident = item->incident;
    item->owner->reading--;
    timer_arm(item->owner->wake_up, 0);
    if (evidence.readings.count == 0)
        return;

    /* The first round and the latest ones stay. */
    if (incident->evidence_count == MAX_EVIDENCE) {
        readings_done(&incident->evidence[1].readings);
        memmove(&incident->evidence[1], &incident->evidence[2], (MAX_EVIDENCE - 2) * sizeof(HostEvidence));
        incident->evidence_count--;
        item->told_evidence -= item->told_evidence > 1;
    }
    *ARRAY_PUSH(incident->evidence, incident->evidence_count) = evidence;
}

static void read_evidence(FollowedIncident *item) {
    if (evidence_reader_is_busy(item->reader))
        return;
    item->owner->reading++;
    evidence_reader_start(item->reader);
}

void followed_incidents_note(FollowedIncidents *followed, const IncidentChange *change) {
    FollowedIncident *item;
    HASH_FIND_PTR(followed->table, &change->incident, item);
    if (!item) {
        assert(change->kind == CHANGE_OPENED || change->kind == CHANGE_RESUMED);
        item = NEW(FollowedIncident);
        *item = (FollowedIncident){.incident = incident_ref(change->incident), .owner = followed};
        item->reader = evidence_reader_new(followed->probes, item->incident, on_evidence, item);
        HASH_ADD_PTR(followed->table, incident, item);
    }
    assert(!item->closed);
    item->resumed |= change->kind == CHANGE_RESUMED;
    item->relapsed |= change->reason == REASON_RELAPSE;
    item->revised |= change->kind == CHANGE_REVISED;
    item->closed = change->kind == CHANGE_CLOSED;
    if (change->kind == CHANGE_REPLACED)
        item->told_tasks = MIN(item->told_tasks, change->position);
}

static void forget(FollowedIncidents *followed, FollowedIncident *item) {
    HASH_DEL(followed->table, item); /* NOLINT(clang-analyzer-core.NullDereference): it is in the table */
    followed->reading -= evidence_reader_is_busy(item->reader);
    evidence_reader_free(item->reader);
    incident_unref(item->incident);
    free(item);
}

void followed_incidents_done(FollowedIncidents *followed) {
    while (followed->table)
        forget(followed, followed->table);
    assert(followed->reading == 0);
}

static void emit(FollowedIncident *item, IncidentNews news, usec_t now_mono) {
    const TrackerEvents *events = item->owner->events;
    news.incident = item->incident;
    news.resumed = item->resumed;
    /* The closing has every task again, with the whole length of its wait. */
    news.first_task = news.event == INCIDENT_CLOSED ? 0 : item->told_tasks;
    news.first_evidence = item->told_evidence;
    if (events->incident)
        events->incident(&news, events->userdata);

    item->told_tasks = item->incident->tasks.count;
    item->told_evidence = item->incident->evidence_count;
    item->quiet_mono = now_mono + MIN((now_mono - item->opened_mono) / 4, LONGEST_QUIET_US);
}

static bool got_stuck_since_told(const FollowedIncident *item) {
    return item->told && item->told_kind != item->incident->kind;
}

static void tell_notable(FollowedIncident *item, usec_t now_mono) {
    Incident *incident = item->incident;
    bool opens = !item->told && !item->resumed;
    IncidentNews news = {.event = opens ? INCIDENT_OPENED : INCIDENT_UPDATED,
                         .notable = true,
                         .got_stuck = opens ? incident->kind == INCIDENT_STUCK : got_stuck_since_told(item)};
    /* It may have closed while this event waited for its evidence. The next event tells of that. */
    usec_t end = TAKE_VALUE(incident->end, 0);
    emit(item, news, now_mono);
    incident->end = end;

    const Settings *settings = item->owner->settings;
    usec_t shortest_us = FIRST_REMINDER_FACTOR * MAX(settings->after_us, settings->period_us);
    item->reminder_mono = now_mono + reminder_interval(usec_between(incident->start, incident->last_seen), shortest_us);
    item->told = true;
    item->told_kind = incident->kind;
    item->revised = false;
    item->notable_mono = 0;
}

static bool has_grown(const FollowedIncident *item) {
    return item->incident->tasks.count > item->told_tasks || item->incident->evidence_count > item->told_evidence;
}

static void advance(FollowedIncident *item, usec_t now_mono, bool stopping) {
    bool may_tell = now_mono >= item->quiet_mono || stopping;
    bool is_notable = now_mono >= item->reminder_mono || got_stuck_since_told(item) || (item->revised && may_tell);
    if (is_notable && !item->notable_mono && !item->closed) {
        item->notable_mono = now_mono + EVIDENCE_TIMEOUT_US;
        if (!stopping)
            read_evidence(item);
    }

    bool awaits_evidence = evidence_reader_is_busy(item->reader) && now_mono < item->notable_mono;
    if (awaits_evidence && !item->closed && !stopping)
        return;
    /* All that is left to say of an earlier tracker's incident may be its end. */
    if (item->resumed && !item->relapsed && item->closed && !item->told)
        return;
    if (item->notable_mono || !item->told)
        tell_notable(item, now_mono);
    else if (!item->closed && may_tell && has_grown(item))
        emit(item, (IncidentNews){.event = INCIDENT_UPDATED}, now_mono);
}

usec_t followed_incidents_tell(FollowedIncidents *followed, usec_t now_mono, bool stopping) {
    usec_t next_mono = USEC_NEVER;
    FollowedIncident *item, *following;
    HASH_ITER(hh, followed->table, item, following) {
        if (!item->opened_mono)
            item->opened_mono = now_mono;
        advance(item, now_mono, stopping);
        if (item->closed) {
            assert(item->told || item->resumed);
            emit(item, (IncidentNews){.event = INCIDENT_CLOSED, .notable = true}, now_mono);
            forget(followed, item);
        } else if (item->notable_mono) {
            next_mono = MIN(next_mono, item->notable_mono);
        }
    }
    return next_mono;
}

static int worst_first(const FollowedIncident *a, const FollowedIncident *b) {
    return incident_compare_worst(a->incident, b->incident);
}

void followed_incidents_read_worst(FollowedIncidents *followed, size_t count) {
    HASH_SORT(followed->table, worst_first);
    for (FollowedIncident *item = followed->table; item && count > 0; item = item->hh.next, count--)
        read_evidence(item);
}

IncidentList followed_incidents_open(const FollowedIncidents *followed) {
    IncidentList incidents = {0};
    for (const FollowedIncident *item = followed->table; item; item = item->hh.next)
        if (!item->closed)
            incident_list_add(&incidents, item->incident);
    return incidents;
}
