/* One sample for a command that has no time to wait for more. It scans a few times within a moment, until the waits
 * that no state shows are in the sample too. */
#pragma once

#include "track/lookout.h"

typedef struct Glance {
    Sample sample;
    Sleeps sleeps;             /* sorted; all that were found, waits or not */
    ThreadSet idle_rings;      /* threads whose io_uring counts as iowait, though no disk owes it anything */
    unsigned threads_left_out; /* sleepers of a process with too many to explain */
    bool is_late;              /* the time ran out, so edges may be missing */
} Glance;

/* Of one process, or of all if `focus` is zeros. With a lookout that explains, it takes every thread of that process,
 * with all that their sleeps lead to. If one of those is blocked, the host's other blocked tasks may be why, and are
 * taken too.
 *
 * BLOCKS until about the deadline at most, and may leave jobs of the new lookout running. Logs its error. */
int glance_take(Session *session, Lookout *lookout, ThreadId focus, usec_t deadline_mono, Glance *ret);
void glance_done(Glance *glance);
#define glance_done_cleanup glance_done
