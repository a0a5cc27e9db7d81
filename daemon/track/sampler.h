/* Scans the tasks on a fixed grid of the monotonic clock, and notices when time was lost. Only sampler_stop() blocks.
 */
#pragma once

#include "probe/session.h"
#include "track/lapse.h"

typedef struct Sampler Sampler;

typedef struct SamplerEvents {
    void (*prepare)(ScanOptions *options, void *userdata); /* may add to those of the scan that is about to start */
    void (*sample)(Sample *sample, void *userdata);        /* its tasks are classified */
    void (*lapse)(const Lapse *lapse, usec_t time, void *userdata);
    void (*failed)(int error, void *userdata); /* not again for the same error, until a scan has worked */
    void *userdata;
} SamplerEvents;

/* What a tracker asks of a scan. `pid` is 0 for all processes. */
ScanOptions sampler_scan_options(const Settings *settings, pid_t pid, usec_t deadline_mono);

/* The first scan starts once the event loop runs, and none at or after `end_mono`. It borrows the settings. */
NEVER_NULL Sampler *sampler_new(Session *session, const Settings *settings, usec_t end_mono,
                                const SamplerEvents *events);
void sampler_free(Sampler *sampler);
/* Starts a new grid now, for a new period. */
void sampler_restart(Sampler *sampler);
/* Starts no more scans, and BLOCKS until the one under way has ended or the deadline has come. */
void sampler_stop(Sampler *sampler, usec_t deadline_mono);
