/* The configuration, parsed. It holds no pointer, so that a helper can hand a reloaded copy to the sampler as bytes. */
#pragma once

#include <limits.h>

#include "base/clock.h"
#include "model/cause.h"

typedef enum EngineKind {
    ENGINE_AUTO,
    ENGINE_BPF,
    ENGINE_PROC,
} EngineKind;

const char *engine_kind_name(EngineKind kind);
/* In any letter case. Returns 0 or -EINVAL. */
int engine_kind_from_name(const char *name, EngineKind *ret);

enum {
    STATE_D = 1 << 0,
    STATE_R = 1 << 1,
};

typedef enum Tristate {
    TRISTATE_AUTO,
    TRISTATE_YES,
    TRISTATE_NO,
} Tristate;

/* Shell patterns, as fnmatch() takes them. */
typedef struct Patterns {
    size_t count;
    char items[32][128];
} Patterns;

typedef struct CaptureSettings {
    EngineKind engine;
    unsigned states;
    bool user_stacks;
    bool mask;              /* [privacy] mask */
    Patterns mask_patterns; /* [privacy] mask_patterns: more names of options and variables whose values are secret */
} CaptureSettings;

typedef struct IgnoreSettings {
    Patterns names, units;
    CauseSet causes;
} IgnoreSettings;

typedef struct LogSettings {
    char directory[PATH_MAX], spool_directory[PATH_MAX];
    uint64_t max_file_bytes, max_total_bytes;
    usec_t max_age_us;
    bool debug; /* [log] level */
    bool journal;
    Tristate kernel_log;
} LogSettings;

typedef struct Settings {
    usec_t period_us;
    CaptureSettings capture;
    usec_t after_us;
    char command[1024];        /* [incident] command: a program and its arguments; empty for none */
    usec_t command_timeout_us; /* [incident] command_timeout */
    IgnoreSettings ignore;     /* [ignore] names, units, causes */
    usec_t min_wait_us;        /* [trace] min_wait; 0 for off */
    LogSettings log;
    char metrics_file[PATH_MAX];
} Settings;
