/* Readings of an NFS client. */
#pragma once

#include "model/reading_request.h"

/* These go by the request's resource. They BLOCK on the lock of the mount namespaces, and never on the server. */

/* The mount's counters. */
void read_nfs(int root_fd, const ReadingRequest *request, Reading *reading);
/* The open calls to its server. Without debugfs the reading is empty. */
void read_nfs_calls(int root_fd, const ReadingRequest *request, Reading *reading);

typedef struct NfsCounters {
    uint64_t sent, received, connects, timeouts;
    uint64_t operations, execute_ms, data_bytes;
    char options[64]; /* "vers=3,hard,proto=tcp" */
} NfsCounters;

/* Pure. Finds the mount on `point`, or else one of `source`, in the text of /proc/PID/mountstats. */
bool nfs_counters_parse(const char *text, const char *point, const char *source, NfsCounters *ret);
/* Pure. Adds the text of one client's `tasks` in debugfs to the reading. */
void nfs_calls_parse(const char *text, Reading *reading);
