/* An incident: the stuck or slow tasks that share a root cause, from onset to recovery. */
#pragma once

#include "model/settings.h"
#include "model/task.h"

typedef enum IncidentKind {
    INCIDENT_STUCK,
    INCIDENT_SLOW,
    INCIDENT_TRANSIENT, /* only in one look at the machine: nothing is known to have waited for long. Never recorded. */
} IncidentKind;

typedef struct Incident {
    unsigned refs;
    char id[16];
    char *host;
    usec_t start, end; /* `end` is 0 while it is open, or if the recording stops first */
    usec_t last_seen;  /* the moment that this snapshot describes; 0 for a pasted log */
    IncidentKind kind;
    Cause cause;
    Resource resource;
    bool deadlock; /* its chain is a cycle */
    char *summary; /* "NFS server nas1 is not answering (/mnt/backup, nas1:/export)." */
    unsigned blocked_tasks, peak_tasks;
    usec_t peak_time;
    pid_t first_tid; /* who blocked first */
    Task *culprit;  /* where the chain with the most tasks ends, in whatever state; NULL if no task waits for another */
    TaskList tasks; /* chains are told by blocked_by; a holder that merely sleeps is here too, with since == 0 */
    unsigned tasks_omitted; /* members that this snapshot leaves out; never the only one with its stack */
    HostEvidence *evidence; /* grown with ARRAY_PUSH, oldest first */
    size_t evidence_count;
} Incident;

NEVER_NULL Incident *incident_new(void);
Incident *incident_ref(Incident *incident);
void incident_unref(Incident *incident);
DEFINE_CLEANUP(Incident *, incident_unref)

const char *incident_kind_name(IncidentKind kind);
/* Slow tasks and a frozen cgroup are notices. */
bool incident_is_warning(const Incident *incident);

typedef struct IncidentList {
    Incident **items;
    size_t count;
} IncidentList;

/* Takes a reference of its own. */
void incident_list_add(IncidentList *list, Incident *incident);
void incident_list_done(IncidentList *list);
#define incident_list_done_cleanup incident_list_done
