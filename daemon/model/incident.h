/* An incident: the stuck or slow tasks that share a root cause, from onset to recovery. */
#pragma once

#include "model/node.h"
#include "model/reading.h"
#include "model/task.h"

#define INCIDENT_ID_SIZE 16
#define RELAPSE_US MINUTE

typedef enum IncidentKind {
    INCIDENT_STUCK,
    INCIDENT_SLOW,
    INCIDENT_TRANSIENT, /* "brief": one sample shows no long wait. Never recorded. */
} IncidentKind;

typedef enum IncidentEvent {
    INCIDENT_OPENED,
    INCIDENT_UPDATED,
    INCIDENT_CLOSED,
} IncidentEvent;

typedef struct Incident {
    unsigned refs;
    char id[INCIDENT_ID_SIZE];
    char *host;
    usec_t start, end; /* `end` is 0 while it is open, or if the recording stops first */
    usec_t last_seen;  /* the moment that this snapshot describes; 0 for a pasted log */
    IncidentKind kind;
    Cause cause;
    Resource resource;
    Path path; /* from the longest wait to the root */
    Actor actor;
    unsigned relapses;                /* how often it has come back after a recovery */
    usec_t relapse_time;              /* when it last did, or 0; not recorded */
    bool deadlock;                    /* its chain is a cycle */
    char successor[INCIDENT_ID_SIZE]; /* if it ended because its tasks went to another; recorded only in the summary */
    char *summary;                    /* "NFS server nas1 is not answering (/mnt/backup, nas1:/export)." */
    unsigned blocked_tasks, peak_tasks;
    usec_t peak_time;
    pid_t first_tid; /* who blocked first */
    Task *culprit;  /* where the chain with the most tasks ends, in whatever state; NULL if no task waits for another */
    TaskList tasks; /* chains are told by blocked_by; a holder that is not blocked is here too */
    unsigned tasks_omitted; /* members that this snapshot leaves out; never the only one with its stack */
    HostEvidence *evidence; /* grown with ARRAY_PUSH, oldest first */
    size_t evidence_count;
    Readings layers; /* the latest of all that lies below its tasks, for the next evidence; not recorded */
} Incident;

NEVER_NULL Incident *incident_new(void);
Incident *incident_ref(Incident *incident);
void incident_unref(Incident *incident);
DEFINE_CLEANUP(Incident *, incident_unref)

/* A node with no name if the incident has no path. */
static inline const Node *incident_root(const Incident *incident) {
    return path_root(&incident->path);
}
/* Else its path only ends at the last layer that is known. */
static inline bool incident_root_is_at_fault(const Incident *incident) {
    return incident_root(incident)->condition != CONDITION_NONE;
}
/* Whether it would go on if its root stalled again within RELAPSE_US of its end. */
bool incident_may_relapse(const Incident *incident);
/* Whether a relapse can still come to light at `time`, since a new wait takes a while to be found stuck. */
static inline bool incident_may_relapse_at(usec_t end, usec_t time, usec_t after_us) {
    return time >= end && time - end <= RELAPSE_US + 2 * after_us;
}

const char *incident_kind_name(IncidentKind kind);
const char *incident_event_name(IncidentEvent event);
/* Slow tasks and a frozen cgroup are notices. */
bool incident_is_warning(const Incident *incident);
/* The culprit, or else the task that blocked first. NULL if the incident lists no task. */
const Task *incident_lead_task(const Incident *incident);
/* From its start to its end, or to the last that is known of it. */
usec_t incident_duration(const Incident *incident);
/* The one order of "worst": negative if `a` is worse. A warning comes before a notice, and one that has not recovered
 * before one that has. Then those that go on are ranked by the tasks that they block, and the others by the harm that
 * they did, which is tasks times duration. */
int incident_compare_worst(const Incident *a, const Incident *b);

typedef struct IncidentList {
    Incident **items;
    size_t count;
} IncidentList;

/* Takes a reference of its own. */
void incident_list_add(IncidentList *list, Incident *incident);
bool incident_list_has(const IncidentList *list, const Incident *incident);
void incident_list_remove(IncidentList *list, Incident *incident);
void incident_list_sort_worst_first(IncidentList *list);
void incident_list_done(IncidentList *list);
#define incident_list_done_cleanup incident_list_done
