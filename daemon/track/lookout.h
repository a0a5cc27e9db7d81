/* Finds the waits that a task's state does not show: sleeps behind a holder or in a cycle, asynchronous I/O, and
 * starvation. It reads between the scans, has the next scan bring the threads that matter, and marks those in the
 * sample. So all that comes after it sees them as it sees any blocked task. Nothing here blocks. */
#pragma once

#include "diagnose/starvation.h"
#include "probe/session.h"
#include "track/async_watch.h"
#include "track/sleep_watch.h"

typedef enum LookoutMode {
    LOOKOUT_RECORD,
    LOOKOUT_GLANCE,  /* a few scans within a moment, of which only the last is kept */
    LOOKOUT_EXPLAIN, /* the same, and every sleeper in the sample is explained */
} LookoutMode;

typedef struct Lookout {
    Pool *probes;
    const Settings *settings;
    LookoutMode mode;
    unsigned pending; /* jobs under way */

    SleepWatch sleepers;
    AsyncWatch async;
    Starvation starvation;
    bool is_reading_clues;
    usec_t first_mono, clues_mono;
    usec_t round_mono, counted_round_mono, full_round_mono; /* when the last of each kind began */
    usec_t round_due_mono;                                  /* 0 if the scan under way is no round */
    ThreadSet listed;                                       /* for the scan under way; sorted */
} Lookout;

/* It borrows the settings, and follows their changes. */
NEVER_NULL Lookout *lookout_new(const Session *session, const Settings *settings, LookoutMode mode);
/* Cancel the pool first. */
void lookout_free(Lookout *lookout);

/* Adds what it needs to the options of the next scan. `more`, which may be NULL, are further threads to list. */
void lookout_prepare(Lookout *lookout, const ThreadSet *more, ScanOptions *options);
/* Takes that scan's classified sample before `waits`, which may be NULL, does. */
void lookout_take(Lookout *lookout, Sample *sample, const Waits *waits);
/* Takes the readings that are due. lookout_take() does so too. */
void lookout_read(Lookout *lookout, const Sample *sample);
/* Whether another scan would have more to mark, by what has been read since the last. */
bool lookout_has_news(const Lookout *lookout);
