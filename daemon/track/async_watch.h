/* Watches the block devices for requests that stand still, and then finds the threads that wait for those
 * asynchronously. Nothing here blocks. */
#pragma once

#include "helper/pool.h"
#include "model/sample.h"
#include "model/sleep.h"

/* Set the first group, and zero the rest. It must stay in place. */
typedef struct AsyncWatch {
    Pool *probes;
    unsigned *pending; /* counts its jobs */
    bool may_use_bpf;
    usec_t interval_us; /* the least between two readings */

    struct WatchedDevice *devices; /* those that were busy at the last reading */
    size_t device_count;
    Sleeps sleeps; /* sorted; each on a device that stands still */
    ThreadSet in_exec, memory_stuck;

    bool is_reading, is_searching;
    uint64_t searched_devices; /* a hash of those that the last search was about */
    usec_t read_mono, searched_mono, search_cost_us;
} AsyncWatch;

/* Cancel the pool first. */
void async_watch_done(AsyncWatch *watch);

/* Reads the devices, unless that was done less than an interval ago. */
void async_watch_read(AsyncWatch *watch, const Sample *sample);
/* Returns how many tasks of the sample it has made blocked. */
unsigned async_watch_mark(const AsyncWatch *watch, const Sample *sample);
