/* Runs the tracker for one sample, and collects its events. */
#pragma once

#include "track/tracker.h"

typedef struct OneShot {
    Glance glance;
    IncidentList incidents; /* worst first; only those that the handover had open have an id */
    unsigned ignored;       /* blocked tasks that are in no incident, because of the rules of [ignore] */
} OneShot;

/* As tracker_run_once(), which says how long it BLOCKS. The options have no events. Logs its error. */
int one_shot_take(TrackerOptions options, LookoutMode mode, ThreadId focus, usec_t timeout_us, OneShot *ret);
void one_shot_done(OneShot *shot);
#define one_shot_done_cleanup one_shot_done
