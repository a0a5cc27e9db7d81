/* Measures the host's load with each sample, and tells now and then who has kept the CPUs busy. Only
 * activity_watch_new() may BLOCK. */
#pragma once

#include "probe/details.h"
#include "track/events.h"

typedef struct ActivityWatch ActivityWatch;

/* It borrows both. */
NEVER_NULL ActivityWatch *activity_watch_new(Details *details, const TrackerEvents *events);
/* Cancel the probes first. Takes NULL. */
void activity_watch_free(ActivityWatch *watch);

HostLoad activity_watch_take_sample(ActivityWatch *watch, const Sample *sample, usec_t period_us);
/* Tells what it has, before a lapse or the stop. */
void activity_watch_tell(ActivityWatch *watch);
/* Counts the owners that are still being read. */
const unsigned *activity_watch_pending(const ActivityWatch *watch);
unsigned activity_watch_cpus(const ActivityWatch *watch);
