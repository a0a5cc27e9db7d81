/* Takes each wait from its beginning, through its probes, to the event that tells of its end. Nothing here blocks. */
#pragma once

#include "track/enrichment.h"
#include "track/events.h"

typedef struct FollowedWaits {
    const Settings *settings;
    const TrackerEvents *events;
    Enrichment *enrichment;
    struct FollowedWait *list; /* oldest first */
} FollowedWaits;

void followed_waits_add(FollowedWaits *followed, Wait *wait);
/* Cancel the enrichment first. */
void followed_waits_done(FollowedWaits *followed);

/* Starts the probes that are due after `sample`. */
void followed_waits_probe(FollowedWaits *followed, const Sample *sample, bool user_stacks);
void followed_waits_fetch_user_stacks(FollowedWaits *followed);
/* Marks the details whose time is up as late. Returns when the next will be, or USEC_NEVER. */
usec_t followed_waits_check_deadlines(FollowedWaits *followed, usec_t now_mono);
void followed_waits_give_up_details(FollowedWaits *followed);
/* Makes the next sample read the waits' details anew and tell of them again, after their command lines are dropped. */
void followed_waits_drop_cmdlines(FollowedWaits *followed);

/* Emits a slice of the events that are due as of the sample at `time`, and returns whether more are. When `stopping` it
 * waits for nothing, and tells only of beginnings and ends. */
bool followed_waits_tell(FollowedWaits *followed, usec_t time, usec_t time_mono, bool stopping);
/* The tasks of the waits whose beginning has been told and whose end has not. */
TaskList followed_waits_open(const FollowedWaits *followed);
unsigned followed_waits_count_untold(const FollowedWaits *followed);

/* For a task whose command line was masked by rules that no longer hold. */
void task_drop_cmdline(Task *task);
