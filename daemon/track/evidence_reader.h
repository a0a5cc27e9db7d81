/* What the host says about an incident: load, pressure, dirty pages, the device or NFS mount, kernel messages, kernel
 * version and taint. Bounded, and read through probe helpers. Nothing here blocks. */
#pragma once

#include "helper/pool.h"
#include "model/task.h"

/* Follows one incident, so that later readings give changes and new messages only. */
typedef struct EvidenceReader EvidenceReader;

/* The callee may move the content out of `facts`. */
typedef void (*EvidenceDone)(HostEvidence *facts, void *userdata);

NEVER_NULL EvidenceReader *evidence_reader_new(Pool *probes);
/* Allowed at any time. A fetch under way then ends without its callback. */
void evidence_reader_free(EvidenceReader *reader);

/* `pid` is a process that sees the resource in its mount namespace, or 0. Kernel messages count from shortly before
 * `onset`. `done` is called once, with whatever could be read, possibly before this returns. One fetch at a time. */
void evidence_fetch(EvidenceReader *reader, Cause cause, const Resource *resource, pid_t pid, usec_t onset,
                    EvidenceDone done, void *userdata);
