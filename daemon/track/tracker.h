/* The tracker: scans, probes and diagnosis over time. It tells what it finds through events, and has no output of its
 * own. `record` runs it for years and `now` for one sample. */
#pragma once

#include "model/handover.h"
#include "track/events.h"
#include "track/glance.h"

typedef struct Tracker Tracker;

/* The tracker borrows all that these point to. */
typedef struct TrackerOptions {
    Session *session;
    const Settings *settings;
    const char *host;
    uint64_t seed; /* makes the ids of incidents differ between runs */
    TrackerEvents events;
    const Handover *handover; /* of an earlier or a running tracker, or NULL; needed only during the call */
} TrackerOptions;

/* Samples at the configured period, once the event loop runs, until `end_mono`. Runs the loop for a moment
 * itself, to start the trace of actors. */
NEVER_NULL Tracker *tracker_start(const TrackerOptions *options, usec_t end_mono);
/* Call it when the settings have changed from `old`. */
void tracker_reconfigure(Tracker *tracker, const Settings *old);
/* While filesystems are being unmounted, no binary may be mapped, and so there are no user stacks. */
void tracker_spare_binaries(Tracker *tracker, bool spare);
/* BLOCKS for the scan and the probes under way, but not past the deadline. Then it cancels the session's probes, and
 * tells of what is still untold, as far as one slice goes. Returns how many new waits were left over. */
unsigned tracker_stop(Tracker *tracker, usec_t deadline_mono);
/* A scan may still be under way, so the event loop must not run again. */
void tracker_free(Tracker *tracker);

/* The tasks of the waits that have been told to begin and not to end. */
TaskList tracker_open_waits(const Tracker *tracker);
const TraceCounts *tracker_trace_counts(const Tracker *tracker);
unsigned tracker_cpus(const Tracker *tracker);
/* The caller frees it with handover_done(). */
Handover tracker_hand_over(const Tracker *tracker, size_t max_waits, size_t max_incidents);

/* Takes one sample of one process, or of all, as glance_take() does. Its events are the sample and then each incident,
 * worst first. Every stall is an incident, if only a transient one. The tasks are complete once this returns.
 *
 * BLOCKS for `timeout_us` at most, or half as long again if the scan is slow and the evidence hangs too; to explain,
 * for 3 s more. Cancels the session's probes. Logs its error. */
int tracker_run_once(const TrackerOptions *options, LookoutMode mode, ThreadId focus, usec_t timeout_us, Glance *ret);
