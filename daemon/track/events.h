/* What a tracker tells its owner. Everything that an event points to lasts for the call; take a reference to keep it.
 */
#pragma once

#include "model/incident.h"
#include "model/sample.h"
#include "model/trace_news.h"
#include "track/lapse.h"

typedef struct SampleNews {
    const Sample *sample;
    SampleCounts counts;
    usec_t longest_wait_us;
} SampleNews;

typedef enum WaitEvent {
    WAIT_BEGAN,   /* and its details are in, or are late */
    WAIT_CHANGED, /* its stack, holder or file, or a field that was missing */
    WAIT_STILL,   /* a reminder */
    WAIT_ENDED,
    WAIT_EVENT_COUNT,
} WaitEvent;

typedef struct IncidentNews {
    IncidentEvent event;
    Incident *incident;
    bool notable;                      /* otherwise it only has more tasks, or evidence that came late */
    bool resumed;                      /* an earlier tracker opened it, or it has relapsed: it comes with no opening */
    bool got_stuck;                    /* this is the first event of any tracker in which it is stuck */
    size_t first_task, first_evidence; /* those before are as an earlier event had them */
} IncidentNews;

/* Any callback may be NULL. None may block. */
typedef struct TrackerEvents {
    /* Comes before the events that follow from the sample. */
    void (*sample)(const SampleNews *news, void *userdata);
    /* Comes before the sample that shows it. */
    void (*lapse)(const Lapse *lapse, usec_t time, void *userdata);
    /* Once for each run of scans that fail in the same way. */
    void (*scan_failed)(int error, void *userdata);
    /* As of the sample at `time`. The callee may reorder the tasks. */
    void (*waits)(WaitEvent event, TaskList *tasks, usec_t time, void *userdata);
    void (*incident)(const IncidentNews *news, void *userdata);
    /* All that is known for now has been told. */
    void (*caught_up)(void *userdata);
    void *userdata;
    /* Waits that have ended, from the trace. It comes at any time. */
    void (*traced)(const TraceNews *news, void *userdata);
    /* Who was in R, in the samples since it last came. */
    void (*activity)(const Activity *activity, void *userdata);
} TrackerEvents;
