/* Remembers which keys failed lately, and for how long to leave each alone: twice as long after every failure. */
#pragma once

#include "base/clock.h"

typedef struct Backoff {
    struct BackoffEntry *entries;
} Backoff;

void backoff_fail(Backoff *backoff, uint64_t key, usec_t now_mono);
void backoff_forget(Backoff *backoff, uint64_t key);
bool backoff_holds(const Backoff *backoff, uint64_t key, usec_t now_mono);
void backoff_done(Backoff *backoff);
