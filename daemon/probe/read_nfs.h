/* Readings of an NFS client. */
#pragma once

#include "diagnose/evidence_round.h"

/* The mount's counters. BLOCKS on the lock of the mount namespaces, and never on the server. */
void read_nfs(int root_fd, const ReadingRequest *request, Readings *out);

typedef struct NfsCounters {
    uint64_t sent, received, connects, timeouts;
    char options[64]; /* "vers=3,hard,proto=tcp" */
} NfsCounters;

/* Pure. Finds the mount on `point`, or else one of `source`, in the text of /proc/PID/mountstats. */
bool nfs_counters_parse(const char *text, const char *point, const char *source, NfsCounters *ret);
