/* The captures that follow a sample: details and a user stack once for each wait, perf samples of running tasks.
 * Nothing here blocks. */
#pragma once

#include "diagnose/open_incidents.h"
#include "host/kernel_symbols.h"
#include "probe/details.h"
#include "unwind/unwinder.h"

typedef struct Followup {
    Pool *probes;
    KernelSymbols *symbols;
    Waits *waits;
    const Settings *settings;
    Details *details;
    Unwinder *unwinder;
    sd_event_source *settled; /* a timer of the caller's, armed for when waits become ready to be written */
    unsigned fresh;           /* waits whose first probes are under way */
    unsigned on_cpu;          /* perf samples under way */
} Followup;

/* Starts the probes that are due after `sample`. Until they end, a wait's log.probes is not 0, and a new wait's
 * log.ready_mono says how long it is worth waiting for them. */
void followup_start(Followup *followup, const Sample *sample);
/* Forgets the command lines that are held, so that none is written again under old rules. The next sample reads those
 * of open waits anew. */
void followup_mask_again(Followup *followup, const Cases *cases);
