/* Watches the disks on which long waits recur, and tells of a slowdown where another job does most of the I/O. A
 * slowdown is no incident, and raises no alarm. Nothing here blocks. */
#pragma once

#include "model/trace_news.h"
#include "model/wakeup.h"
#include "probe/details.h"

typedef struct DiskWatch DiskWatch;

typedef struct DiskWatchOptions {
    Pool *probes;
    Details *details;
    void (*tell)(const TraceNews *news, void *userdata);
    void *userdata;
} DiskWatchOptions;

NEVER_NULL DiskWatch *disk_watch_new(const DiskWatchOptions *options);
/* Cancel the pool first. */
void disk_watch_free(DiskWatch *watch);

/* Ends the slowdowns so far, and tells what is untold of them. Call it at the start too. 0 is for no more waits. */
void disk_watch_restart(DiskWatch *watch, usec_t min_wait_us, usec_t now_mono);
void disk_watch_note(DiskWatch *watch, const Wakeup *wakeup);
/* Call it about once a second. */
void disk_watch_advance(DiskWatch *watch, usec_t now_mono);
