/* Opens, revises and closes incidents as the waits come and go, and says why. Pure: time comes with each update. */
#pragma once

#include "diagnose/survey.h"
#include "diagnose/waits.h"

typedef struct OpenIncidents OpenIncidents;

typedef enum IncidentChangeKind {
    CHANGE_OPENED,
    CHANGE_RESUMED,  /* it opens with the id that an earlier tracker gave it, or that it had before it relapsed */
    CHANGE_JOINED,   /* tasks were added to it */
    CHANGE_REPLACED, /* one of its tasks now stands for a longer wait */
    CHANGE_REVISED,  /* its kind, cause, resource, culprit, root, actor or onset */
    CHANGE_CLOSED,
} IncidentChangeKind;

typedef enum IncidentReason {
    REASON_NONE,
    /* To open or resume. */
    REASON_LONG_WAIT,
    REASON_SLOW_TASK,
    REASON_ANY_WAIT, /* there is only one sample */
    REASON_INHERITED,
    REASON_RELAPSE,
    /* To join. */
    REASON_SAME_STALL,
    REASON_SAME_ROOT,
    REASON_BEHIND_HOLDER,
    REASON_ONLY_EXPLANATION,
    REASON_SHARED_TASKS,
    /* To revise. */
    REASON_GOT_STUCK,
    REASON_DEEPER_CAUSE,
    REASON_NEW_CULPRIT,
    REASON_DEADLOCK,
    REASON_NEW_ROOT,
    REASON_ACTOR,
    REASON_CLOCK_STEP,
    /* To close. */
    REASON_RECOVERED,
    REASON_NO_LONGER_SLOW,
    REASON_MOVED,
    REASON_UNCLAIMED,
    REASON_COUNT,
} IncidentReason;

typedef struct IncidentChange {
    IncidentChangeKind kind;
    IncidentReason reason;
    Incident *incident; /* its tasks are all that were ever members, up to a bound, in order of arrival */
    const Task *task;   /* the one that brought the change about, or NULL */
    size_t count;       /* of the tasks that joined for this reason */
    size_t position;    /* of the task that was replaced */
} IncidentChange;

typedef struct OpenIncidentsOptions {
    const Settings *settings; /* borrowed, like the survey and the host */
    Survey *survey;
    const char *host;
    uint64_t seed; /* makes ids differ between runs */
    /* There will be no second sample. Every stall is an incident then, if only a transient one, with all its tasks. */
    bool one_shot;
    /* The incident is whole only once the update is over, so the callee takes a reference and a note, and no more. */
    void (*changed)(const IncidentChange *change, void *userdata);
    void *userdata;
} OpenIncidentsOptions;

NEVER_NULL OpenIncidents *open_incidents_new(const OpenIncidentsOptions *options);
void open_incidents_free(OpenIncidents *incidents);
DEFINE_CLEANUP(OpenIncidents *, open_incidents_free)

/* An incident that opens takes the id and the onset of one in the handover, if it has one of its waits. If the handover
 * is `recent`, the same stall is enough. One that nothing takes up is closed after a while, with no task. */
void open_incidents_inherit(OpenIncidents *incidents, const Handover *handover, bool recent);
/* Adds at most `limit` incidents, the warnings first. */
void open_incidents_hand_over(const OpenIncidents *incidents, size_t limit, Handover *handover);

/* Call it with the sample's times after waits_update(), and again when probes have added to the tasks or the survey has
 * new readings. Returns whether the verdict on a long wait is pending for more of those. */
bool open_incidents_update(OpenIncidents *incidents, const Waits *waits, usec_t time, usec_t time_mono);
/* Asks the survey the same and returns the same, but changes no incident. */
bool open_incidents_look(const OpenIncidents *incidents, const Waits *waits, usec_t time, usec_t time_mono);
void open_incidents_shift_clock(OpenIncidents *incidents, int64_t step_us);
