/* Keeps what is known of the sleepers that wait for a lock, a pipe or a socket, and has it looked up again when there
 * is a reason to. Nothing here blocks. */
#pragma once

#include "diagnose/sleep_marks.h"
#include "probe/sleep/sleep_search.h"

/* Set the first group, and zero the rest. It must stay in place. */
typedef struct SleepWatch {
    Pool *probes;
    unsigned *pending; /* counts its job */
    SleepRules rules;
    bool one_shot;

    Sleeps sleeps;       /* sorted */
    ThreadSet troubled;  /* those that the search for them knew of */
    ThreadSet newcomers; /* sleepers that have not been looked at */
    bool has_news;       /* a search has ended since the last marks */

    bool is_searching, is_urgent;
    SleepQuestion question;
    Sleeps found;
    usec_t began_mono, cost_us;
} SleepWatch;

/* Cancel the pool first. */
void sleep_watch_done(SleepWatch *watch);

/* Unsorted. */
ThreadSet sleep_watch_listed(const SleepWatch *watch);
/* Marks the victims in the sample, and starts a search if one is due. Returns how many there are. */
unsigned sleep_watch_take(SleepWatch *watch, const Sample *sample, const Troubles *troubles);
