/* Samples the threads of a process at a steady rate. Each tick is one scan; the stacks that it calls for are taken
 * while later ticks go on, and the ticks are handed over in order. */
#pragma once

#include "profile/subject.h"
#include "unwind/oracle_db.h"

typedef struct ProfilerOptions {
    uint64_t count;
    usec_t interval_us;
    bool user;                     /* stacks; the kernel's come with the scan */
    const OracleAddresses *oracle; /* or NULL */
    /* The threads with their stacks. `oracle` is NULL unless asked for. Returning false ends the profile. */
    bool (*on_tick)(const TaskList *threads, const OracleState *oracle, void *userdata);
    void *userdata;
} ProfilerOptions;

typedef enum ProfileEnd {
    PROFILE_COMPLETE,
    PROFILE_INTERRUPTED, /* by SIGINT or SIGTERM */
    PROFILE_TARGET_GONE,
    PROFILE_STOPPED, /* by on_tick() */
} ProfileEnd;

typedef struct ProfileSummary {
    ProfileEnd end;
    uint64_t ticks;
    usec_t span_us; /* from the first to the last */
} ProfileSummary;

/* Runs the event loop until the end, and closes the subject. Logs its error. */
int profiler_run(Subject *subject, const ProfilerOptions *options, ProfileSummary *ret);
