/* Opens, follows and closes incidents as the waits come and go. Pure: time comes with each update. */
#pragma once

#include "diagnose/waits.h"
#include "model/incident.h"

typedef struct Cases Cases;

/* An incident under watch. */
typedef struct Case {
    Incident *incident; /* its tasks are all that were ever members, up to a bound, in order of arrival */
    uint64_t key;
    bool resumed; /* an earlier run opened it */
    bool revised; /* its kind, cause or culprit changed; the recorder clears this */
    bool closed, in_kernel_log;
    size_t unchanged_tasks; /* the recorder sets it to the number that it has written; a replaced task lowers it */
    void *userdata;

    usec_t stuck_mono; /* the latest sample in which a member was stuck */
    struct Member *members;
    struct Case *prev, *next;
    /* Within one update. */
    unsigned blocked;
    bool alive;
    usec_t last_blocked;
    const struct Case *successor;
} Case;

/* An incident that was open when an earlier run, or the running recorder, last told. */
typedef struct KnownIncident {
    char id[16];
    uint64_t key;
    IncidentKind kind;
    Cause cause;
    usec_t start, peak_time;
    unsigned peak_tasks, blocked_tasks;
    pid_t first_tid;
    bool in_kernel_log;
    char summary[256];
} KnownIncident;

/* `seed` makes ids differ between hosts and runs. */
NEVER_NULL Cases *cases_new(const char *host, uint64_t seed);
void cases_free(Cases *cases);
DEFINE_CLEANUP(Cases *, cases_free)

/* An incident that opens takes the id and the onset of one of these, if it has one of its waits. With `recent` the same
 * root cause is enough. One that nothing takes up is closed after a while, with no task. */
void cases_inherit(Cases *cases, const KnownIncident *known, size_t count, bool recent);
KnownIncident case_describe(const Case *c);

/* Call it with the sample's times after waits_update(), and again when probes have added to the tasks. Waits whose
 * log.ready_mono is later than `now_mono` lack details still, and open no incident. */
void cases_update(Cases *cases, const Waits *waits, const Settings *settings, usec_t time, usec_t time_mono,
                  usec_t now_mono);
void cases_shift_clock(Cases *cases, int64_t step_us);

/* All cases, oldest first, linked by `next`. A closed one stays until cases_release(). */
Case *cases_first(const Cases *cases);
void cases_release(Cases *cases, Case *c);
