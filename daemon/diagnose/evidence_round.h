/* Makes an incident's evidence of the host's counters, the kernel's messages and the readings of its layers. Pure: the
 * caller takes the readings. */
#pragma once

#include "model/incident.h"
#include "model/reading_request.h"

/* Follows one incident, so that later rounds give only what is new. Zeroed, it is ready. */
typedef struct EvidenceRound {
    Readings readings, earlier;
} EvidenceRound;

/* Takes the readings of the layers as they are now, and gives the question for the kernel log. The caller frees that,
 * asks it and READING_LOAD, and adds the answers. */
ReadingRequest evidence_round_begin(EvidenceRound *round, const Incident *incident);
void evidence_round_add(EvidenceRound *round, const Readings *readings);
/* Gives the readings that are worth showing. */
Readings evidence_round_finish(EvidenceRound *round, const Incident *incident);
void evidence_round_done(EvidenceRound *round);
#define evidence_round_done_cleanup evidence_round_done
