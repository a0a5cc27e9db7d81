/* Runs the rounds of evidence for one incident through the probe helpers. Nothing here blocks. */
#pragma once

#include "helper/pool.h"
#include "model/incident.h"

typedef struct EvidenceReader EvidenceReader;

/* The callee owns the evidence. */
typedef void (*EvidenceDone)(HostEvidence evidence, void *userdata);

NEVER_NULL EvidenceReader *evidence_reader_new(Pool *probes, Incident *incident, EvidenceDone done, void *userdata);
/* Allowed at any time. A round that is under way then ends without its callback. */
void evidence_reader_free(EvidenceReader *reader);

bool evidence_reader_is_busy(const EvidenceReader *reader);
/* One round at a time. It ends with one callback, possibly before this returns. */
void evidence_reader_start(EvidenceReader *reader);
