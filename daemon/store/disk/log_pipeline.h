/* Takes finished records to the log directory: through a bounded queue, the spool when the disk is behind, and a
 * process of its own that writes, rotates, compresses and deletes. Only log_sink_new() and log_sink_close() block. */
#pragma once

#include <systemd/sd-event.h>

#include "helper/spawner.h"
#include "model/settings.h"
#include "store/disk/log_entry.h"

typedef struct LogSink LogSink;

/* Called from the event loop, never from within log_sink_append(). */
typedef struct LogSinkEvents {
    void (*need_checkpoint)(void *userdata); /* a new file is due: append a checkpoint */
    void (*lost)(usec_t start, usec_t end, uint64_t records, const char *reason, void *userdata); /* append a gap */
    void *userdata;
} LogSinkEvents;

typedef struct LogSinkHealth {
    bool writable; /* false while writes fail or hang; the sink logs one warning, and the recovery */
    uint64_t backlog_bytes, records_dropped;
    uint64_t written_seq; /* of this run's last record in the files; synced, if its rank is RANK_INCIDENT */
} LogSinkHealth;

/* The folder under the spool directory that belongs to the log directory. Touches no file. */
NEVER_NULL char *log_sink_spool_path(const LogSettings *settings);

/* BLOCKS on the spool directory, and never for long on the log directory. Logs its error; -EBUSY means that another
 * recorder has the directory. The first entry must be a checkpoint. */
int log_sink_new(sd_event *event, Spawner *spawner, const LogSettings *settings, const LogSinkEvents *events,
                 LogSink **ret);
/* Takes new size and age limits. The directories stay. */
void log_sink_configure(LogSink *sink, const LogSettings *settings);
/* Copies the entry. */
void log_sink_append(LogSink *sink, const LogEntry *entry);
LogSinkHealth log_sink_health(const LogSink *sink);
/* Call it from outside the event loop. BLOCKS until all is on the disk or else in the spool, and frees the sink. It
 * stays past the deadline only while records are left in memory and a helper keeps taking them. It calls no callback.
 */
void log_sink_close(LogSink *sink, usec_t deadline_mono);
