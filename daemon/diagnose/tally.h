/* Decides which traced waits are listed one by one and which are summed, and when either is told, so that memory and
 * the log stay within bounds in any storm. Every wait ends up in exactly one of the two. Pure. */
#pragma once

#include "model/lengths.h"
#include "model/wakeup.h"

/* How much two waits of a group have in common. */
typedef enum Likeness {
    LIKE_STACK,
    LIKE_PROGRAM,
    LIKE_CAUSE,
} Likeness;

typedef struct TallyGroup {
    uint64_t key, program;
    Likeness likeness;
    TracedWait *listed; /* the longest, and at least one */
    size_t listed_count;
    Lengths rest;
    usec_t first_mono, last_mono; /* of the ends of all */
    pid_t pid, tid;               /* 0 where they differ */
} TallyGroup;

typedef struct TallyGroups {
    TallyGroup *items;
    size_t count;
} TallyGroups;

#define TALLY_ACCOUNTS 256

/* Zeroed, it is empty and ready. */
typedef struct Tally {
    TallyGroups groups;
    size_t listed_count;
    /* Each entry in the log is paid for with time. One account is for all, and the others for a few programs each. */
    int64_t paid_mono, program_paid_mono[TALLY_ACCOUNTS];
    bool has_accounts;
} Tally;

void tally_add(Tally *tally, const Wakeup *wakeup);
/* Takes out the groups that are due, which with USEC_NEVER is all of them. */
TallyGroups tally_take_due(Tally *tally, usec_t now_mono);
void tally_groups_done(TallyGroups *groups);
#define tally_groups_done_cleanup tally_groups_done
