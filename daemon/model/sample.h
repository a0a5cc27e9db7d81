/* One scan of the machine. */
#pragma once

#include "model/activity.h"
#include "model/thread_set.h"

typedef struct Sample {
    usec_t time, time_mono;
    unsigned threads, running, blocked; /* all, in R, and blocked; without those of kstacks */
    unsigned omitted;                   /* wanted, but left out of `tasks` for a bound */
    TaskList tasks;                     /* the wanted ones, and the holders that they wait for */
    ThreadSet sleepers, stopped;        /* those that the scan was asked to report; they are not in `tasks` */
} Sample;

/* With references of its own to the same tasks. */
Sample sample_copy(const Sample *sample);
void sample_done(Sample *sample);
#define sample_done_cleanup sample_done

typedef struct SampleCounts {
    unsigned threads, running, blocked;
    unsigned omitted; /* wanted tasks that were left out for a bound */
    unsigned by_cause[CAUSE_COUNT];
    HostLoad host;
} SampleCounts;
