/* A finished record on its way to the log files, and the account of those that did not get there. Pure. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"

/* What goes first when space runs out. */
typedef enum LogRank {
    RANK_ROUTINE, /* samples and reminders */
    RANK_WAIT,
    RANK_INCIDENT, /* also checkpoints and gaps; synced to the disk at once */
} LogRank;

typedef struct LogEntry {
    uint32_t run;
    uint64_t seq; /* rises within a run */
    usec_t time;
    LogRank rank;
    bool checkpoint; /* it can open a file */
    /* Whole lines for kstacks.log, and one line each for kstacks.jsonl and incidents.jsonl. `text` and `digest` may be
     * empty. The JSON lines start with {"run":"%08x","seq":N, for the run and number above. A checkpoint's `digest` is
     * written only where it opens a file or a run. */
    Buffer text, json, digest;
} LogEntry;

/* A batch is packed entries of one run, back to back. It ends with the entry that takes it past this size. */
#define LOG_BATCH_BYTES ((size_t)128 * 1024)

size_t log_entry_packed_size(const LogEntry *entry);
/* `out` has room for log_entry_packed_size(). */
void log_entry_pack(const LogEntry *entry, char *out);
void log_entry_append(const LogEntry *entry, Buffer *batch);
/* Returns false at the end or at damage. The entry's buffers point into the cursor's bytes, with no NUL after them. */
bool log_entry_unpack(Cursor *cursor, LogEntry *ret);

/* The order in which a full queue gives entries up: by rank, and checkpoints before incidents. Within a lane the newest
 * go first, so that the onset of a stall stays. */
#define LOG_LANES 4
unsigned log_entry_lane(const LogEntry *entry);

typedef enum LossReason {
    LOSS_MEMORY,
    LOSS_SPOOL,
    LOSS_LIMIT,
    LOSS_REASON_COUNT,
} LossReason;

typedef struct Losses {
    struct Loss {
        usec_t start, end;
        uint64_t records;
    } by_reason[LOSS_REASON_COUNT];
} Losses;

const char *loss_reason_text(LossReason reason);
void losses_add(Losses *losses, LossReason reason, usec_t time);
void losses_merge(Losses *losses, const Losses *more);
uint64_t losses_count(const Losses *losses);
