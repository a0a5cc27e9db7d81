/* Gives the sum of a slow task the lengths that the trace has measured, also of the waits that showed it to be slow.
 * Pure. */
#pragma once

#include "diagnose/waits.h"
#include "model/wakeup.h"

#define SLOW_SUMS_RECENT 512

typedef struct RecentWait {
    pid_t tid;
    usec_t end_mono, length_us;
} RecentWait;

/* Zeroed, it is empty and ready. */
typedef struct SlowSums {
    const Waits *waits;
    RecentWait recent[SLOW_SUMS_RECENT]; /* a ring, of those that are in no sum */
    size_t added;
} SlowSums;

void slow_sums_add(SlowSums *sums, const Wakeup *wakeup);
/* After waits_update(). It borrows the waits from then on. */
void slow_sums_take_sample(SlowSums *sums, const Sample *sample, const Waits *waits);
