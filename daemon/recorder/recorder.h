/* The sampling loop. */
#pragma once

#include "recorder/reload.h"
#include "scan/engine.h"

typedef struct RecorderSetup {
    Pool *probes;
    KernelSymbols *symbols;
    Engine *engine;
    const Settings *settings;
    SettingsLoader reload;
    usec_t duration_us; /* 0 for no end */
} RecorderSetup;

/* Records until SIGTERM, SIGINT or the end of the duration; the caller has blocked those two and SIGHUP. BLOCKS on the
 * spool directory at its start, and afterwards on nothing. Cancels the probes, and logs its error. */
int recorder_run(const RecorderSetup *setup);
