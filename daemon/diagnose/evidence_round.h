/* Decides what to read about an incident, and makes evidence and a root of the answers. A round goes down the graph one
 * layer at a time, since each reading may name the next. Pure: the caller takes the readings. */
#pragma once

#include "model/incident.h"

/* One question for a probe helper. It owns its strings. */
typedef struct ReadingRequest {
    ReadingKind kind; /* READING_LOAD stands for all the counters of the host */
    char *subject;    /* for READING_DEVICE, NULL asks for those that are busy or unwell */
    NodeKind asker;
    Resource resource;
    pid_t pid;    /* the task that asks, or else a process that has the resource in its mount namespace, or 0 */
    pid_t server; /* for READING_FUSE_SERVER: the one that an earlier round found, or 0 to search */

    /* For READING_MESSAGE. */
    Cause cause;
    Strings names; /* of the devices and the server that the incident's graph has */
    usec_t onset;
    uint64_t next_message;

    bool answered;
} ReadingRequest;

/* Follows one incident, so that later rounds give the changes of counters and new messages only. Zeroed, it is ready.
 */
typedef struct EvidenceRound {
    Cause cause;
    Resource resource;
    Task *task; /* one of those that wait for the cause itself, or NULL */
    pid_t pid;
    usec_t onset;
    ReadingRequest *requests;
    size_t request_count, handed_out;
    Readings readings, earlier;
} EvidenceRound;

void evidence_round_begin(EvidenceRound *round, const Incident *incident);
/* The next request that can be made now and its number, or NULL. It lasts until the next call for this round. The round
 * is over when there is none and all have been answered. */
const ReadingRequest *evidence_round_next(EvidenceRound *round, size_t *ret_number);
/* `readings` may be empty, as for a mount that is gone. */
void evidence_round_answer(EvidenceRound *round, size_t number, const Readings *readings);
/* Gives the readings that are worth showing. If the round found a root, that replaces the incident's. */
Readings evidence_round_finish(EvidenceRound *round, Incident *incident);
void evidence_round_done(EvidenceRound *round);
#define evidence_round_done_cleanup evidence_round_done

/* Whether a device has requests in flight, is suspended, or is unwell by its driver's word. */
bool device_reading_is_notable(const Reading *reading);
