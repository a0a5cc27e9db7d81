/* Where the facts about an incident come from. Each source runs in a probe helper, and adds short lines. */
#pragma once

#include "model/task.h"

#define EVIDENCE_COUNTERS 8

/* What a source keeps from one reading to the next. It holds no pointer. */
typedef struct EvidenceMemory {
    usec_t read_mono; /* 0 before the first reading */
    uint64_t subject; /* a hash of the resource that the counters belong to */
    uint64_t counters[EVIDENCE_COUNTERS];
} EvidenceMemory;

typedef struct EvidenceQuery {
    int root_fd;
    Cause cause;
    Resource resource;
    pid_t pid;
    usec_t onset_mono, now_mono;
} EvidenceQuery;

/* A source updates `memory->counters`; the caller does the rest. */
typedef void (*EvidenceSource)(const EvidenceQuery *query, EvidenceMemory *memory, HostEvidence *facts);

/* "load", "pressure", "memory", and "version" at first and when the taint changes. Sleeps on no lock. */
void evidence_of_host(const EvidenceQuery *query, EvidenceMemory *memory, HostEvidence *facts);
/* "device": the block device, and those below it. BLOCKS on sysfs. */
void evidence_of_device(const EvidenceQuery *query, EvidenceMemory *memory, HostEvidence *facts);
/* "nfs". BLOCKS on the mount namespaces' lock. */
void evidence_of_nfs(const EvidenceQuery *query, EvidenceMemory *memory, HostEvidence *facts);
/* "fuse": requests that wait, and the server. BLOCKS on that lock too, and on the exec lock of any process. */
void evidence_of_fuse(const EvidenceQuery *query, EvidenceMemory *memory, HostEvidence *facts);
/* "kernel": messages. BLOCKS on sysfs. */
void evidence_of_messages(const EvidenceQuery *query, EvidenceMemory *memory, HostEvidence *facts);

typedef struct NfsCounters {
    uint64_t sent, received, connects, timeouts;
    char options[64]; /* "vers=3,hard,proto=tcp" */
} NfsCounters;

/* Pure. Finds the mount on `point`, or else one of `source`, in the text of /proc/PID/mountstats. */
bool nfs_counters_parse(const char *text, const char *point, const char *source, NfsCounters *ret);
