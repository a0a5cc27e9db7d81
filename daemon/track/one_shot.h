/* Runs the tracker for one sample, and collects its events. */
#pragma once

#include "track/tracker.h"

typedef struct OneShot {
    Sample sample;
    IncidentList incidents; /* worst first; only those that the handover had open have an id */
    unsigned ignored;       /* blocked tasks that are in no incident, because of the rules of [ignore] */
} OneShot;

/* As tracker_run_once(), which says how long it BLOCKS. `handover` may be NULL. Logs its error. */
int one_shot_take(Session *session, const Settings *settings, const char *host, const Handover *handover, pid_t pid,
                  usec_t timeout_us, OneShot *ret);
void one_shot_done(OneShot *shot);
#define one_shot_done_cleanup one_shot_done
