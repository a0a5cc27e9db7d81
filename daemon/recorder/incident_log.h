/* Takes the tracker's news of incidents to the log, the journal, the kernel log and the site's command. Nothing here
 * blocks. */
#pragma once

#include "recorder/announce.h"
#include "recorder/boot_watch.h"
#include "recorder/record_writer.h"
#include "track/events.h"

typedef struct IncidentLog {
    const Settings *settings;
    RecordWriter *writer;
    Announcer *announcer;
    const BootPhase *phase;
    IncidentList open;            /* those that have been written, oldest first */
    IncidentList may_relapse;     /* those that have ended, of which the site's command has not been told yet */
    Strings announced;            /* the ids of those whose end is owed to the journal */
    Strings in_kernel_log;        /* the ids of those that this run or an earlier one has put there */
    uint64_t totals[CAUSE_COUNT]; /* of the stuck incidents that this run opened */
} IncidentLog;

void incident_log_write(IncidentLog *log, const IncidentNews *news);
/* Puts the open incidents in the kernel log, if that is wanted now and they are not there yet. While the log
 * directory is not mounted, they also make the records go where a reboot does not lose them. */
void incident_log_catch_up(IncidentLog *log);
/* Tells the site's command of the ends that no relapse can undo any more, as of `time`. USEC_NEVER tells of all. */
void incident_log_confirm_ends(IncidentLog *log, usec_t time);
void incident_log_done(IncidentLog *log);
