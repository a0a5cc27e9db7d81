/* Runs the trace of wake-ups beside the sampler, and tells of the waits that it finds. */
#pragma once

#include "diagnose/waits.h"
#include "probe/details.h"
#include "probe/session.h"
#include "track/events.h"

typedef struct ShortStalls ShortStalls;

/* All that these point to must outlive it. */
typedef struct ShortStallsOptions {
    Session *session;
    Details *details;
    const Settings *settings;
    const TrackerEvents *events;
} ShortStallsOptions;

/* Starts the trace if the settings and the engine allow it, and logs why if that fails. All else works without one. */
NEVER_NULL ShortStalls *short_stalls_new(const ShortStallsOptions *options);
/* Call it when the settings have changed. To start the trace takes as long as the verifier does. */
void short_stalls_reconfigure(ShortStalls *stalls);
/* Call it after each update of the waits, before any is told of. */
void short_stalls_take_sample(ShortStalls *stalls, const Sample *sample, const Waits *waits);
/* Ends the trace. BLOCKS for the resources of the last waits, but not past the deadline. Those that are still to come
 * then are told when the pool is cancelled. */
void short_stalls_stop(ShortStalls *stalls, usec_t deadline_mono);
/* Cancel the pool first. Takes NULL. */
void short_stalls_free(ShortStalls *stalls);

const TraceCounts *short_stalls_counts(const ShortStalls *stalls);
