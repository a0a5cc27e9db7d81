/* The recorder: takes the tracker's events to the log, the journal, the metrics and the site's command. */
#pragma once

#include "probe/session.h"
#include "recorder/reload.h"

typedef struct RecorderSetup {
    Session *session;
    const Settings *settings;
    SettingsLoader reload;
    usec_t duration_us; /* 0 for no end */
} RecorderSetup;

/* Records until SIGTERM, SIGINT or the end of the duration; the caller has blocked those two and SIGHUP. BLOCKS on the
 * spool directory at its start, and afterwards on nothing. Cancels the probes, and logs its error. */
int recorder_run(const RecorderSetup *setup);
