/* The spans in which nobody is known to have looked. Pure. */
#pragma once

#include "base/clock.h"
#include "base/text.h"

#define GAPS_MAX 10000

typedef struct Gap {
    const char *host; /* borrowed; gaps of one recording have the same pointer */
    usec_t start, end;
    char *reason;
    bool inferred; /* from a hole in the numbers alone: any other gap that it touches explains it */
} Gap;

typedef struct Gaps {
    Gap *items;
    size_t count;
    uint64_t omitted; /* past GAPS_MAX, the shortest go */
} Gaps;

void gaps_add(Gaps *gaps, const char *host, usec_t start, usec_t end, const char *reason, bool inferred);
/* Merges those that are one, and sorts them by time. */
void gaps_finish(Gaps *gaps);
void gaps_done(Gaps *gaps);
