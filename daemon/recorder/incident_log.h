/* Decides when an incident gets evidence, is written and is announced: at its opening, at a widening interval and at
 * its end. Nothing here blocks. */
#pragma once

#include "diagnose/open_incidents.h"
#include "recorder/announce.h"
#include "recorder/record_writer.h"

typedef struct IncidentLog {
    const Settings *settings;
    Cases *cases;
    RecordWriter *writer;
    Announcer *announcer;
    Pool *probes;
    sd_event_source *settled;     /* a timer of the caller's, armed when evidence has come */
    uint64_t totals[CAUSE_COUNT]; /* of the stuck incidents that this run opened */
} IncidentLog;

/* Call it after cases_update(). Releases the cases that are done with, and returns when it has to be called again at
 * the latest, or USEC_NEVER. `now_mono` may be USEC_NEVER, to write what there is because the recorder stops. */
usec_t incident_log_write(IncidentLog *log, usec_t now_mono);
/* The open incidents that have been written. */
IncidentList incident_log_open(const IncidentLog *log);
void incident_log_done(IncidentLog *log);
