/* Judges one stall at one moment: whether it is stuck, slow or neither, and whether enough is known to say. Pure. */
#pragma once

#include "diagnose/stalls.h"
#include "diagnose/waits.h"
#include "model/settings.h"

/* The open waits as of one sample, and their stalls. A stall's members are positions in both `waits` and `tasks`. */
typedef struct Triage {
    const Settings *settings;
    usec_t time, time_mono;
    Wait **waits;
    TaskList tasks;
    Stalls stalls;
} Triage;

Triage triage_make(const Waits *waits, const Settings *settings, usec_t time, usec_t time_mono);
void triage_done(Triage *triage);
#define triage_done_cleanup triage_done

/* Whether the wait may open an incident or keep one open: it is blocked, and no rule of [ignore] covers it. */
bool triage_counts(const Triage *triage, const Stall *stall, const Wait *wait);

typedef struct StallVerdict {
    IncidentKind kind; /* transient if it is neither stuck nor slow */
    const Wait *wait;  /* one that makes it so, or NULL if no wait counts */
} StallVerdict;

/* A slow task keeps an incident open between its waits, but opens one only while it is in one. */
StallVerdict triage_judge(const Triage *triage, const Stall *stall, bool is_open);

/* Whether its stack or its details are about to come. */
bool wait_is_pending(const Wait *wait);
/* Whether that holds for one of the waits that decide what the stall is. */
bool triage_lacks_details(const Triage *triage, const Stall *stall);
/* The wait of the stall's deepest task. */
const Wait *triage_deepest_wait(const Triage *triage, const Stall *stall);
