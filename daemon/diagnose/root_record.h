/* Keeps the root of an open incident up to date, and steady: the last tasks to leave a stall say the least about it.
 * Pure. */
#pragma once

#include "diagnose/triage.h"

/* Zeroed, it is ready. */
typedef struct RootRecord {
    uint64_t key;        /* of the finding that the incident's path is from */
    usec_t waited_us;    /* by the path's first task */
    usec_t differs_mono; /* since when the findings have told another story, or 0 */
} RootRecord;

typedef enum RootNews {
    ROOT_UNCHANGED,
    ROOT_CHANGED,
    ROOT_GOT_ACTOR,
} RootNews;

/* Takes the path, the actor and the readings from the stall that stands for the incident in this update, once its tasks
 * are members. `is_revised` says that the incident's kind, cause or culprit has just changed. */
RootNews root_record_update(RootRecord *record, Incident *incident, const Triage *triage, const Stall *stall,
                            IncidentKind verdict, bool is_revised);
