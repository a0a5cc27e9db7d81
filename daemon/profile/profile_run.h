/* One run of `kstacks profile`: the profiler's samples go to stdout, and a summary of what they lack to stderr. */
#pragma once

#include "model/settings.h"
#include "profile/profile_sample.h"
#include "unwind/oracle_db.h"

typedef enum ProfileFormat {
    PROFILE_STAP,
    PROFILE_FOLDED,
    PROFILE_SVG,
} ProfileFormat;

typedef struct ProfileOptions {
    pid_t pid, tid;
    uint64_t count;
    usec_t interval_us;
    bool kernel_only, user_only;
    ProfileFormat format;
    OracleAddresses oracle;  /* 0 where not given */
    const char *event_names; /* the path of an eventsname.sed, or NULL */
    EngineKind engine;
} ProfileOptions;

/* BLOCKS until all samples are taken, the target has ended or the user interrupts it, and on the reader of stdout.
 * Returns false after it has logged an error. */
bool profile_run(const ProfileOptions *options, const EventNames *names);
