/* The options that override the configuration, as `record`, `now` and `check` share them. */
#pragma once

#include "commands/options.h"
#include "model/settings.h"

enum {
    OPTION_ENGINE = 0x100,
    OPTION_STATES,
    OPTION_USER_STACKS,
    OPTION_LOG_DIR,
    OPTION_PERIOD,
    OPTION_FIRST_FREE,
};

/* For a getopt_long() table, with "c:" among the short options. */
/* clang-format off */
#define CAPTURE_OPTIONS \
    {"config", required_argument, NULL, 'c'}, \
    {"engine", required_argument, NULL, OPTION_ENGINE}, \
    {"states", required_argument, NULL, OPTION_STATES}, \
    {"user-stacks", no_argument, NULL, OPTION_USER_STACKS}, \
    {"log-dir", required_argument, NULL, OPTION_LOG_DIR}

#define CAPTURE_OPTIONS_HELP \
    "  -c, --config FILE  the configuration (" KSTACKS_CONFIG_FILE ")\n" \
    "  --engine ENGINE    auto, bpf or proc; auto takes BPF where it loads\n" \
    "  --states STATES    D, R or DR: tasks that are blocked, running or both\n" \
    "  --user-stacks      also take user stacks, without stopping the tasks\n"
/* clang-format on */

/* Paths are kept absolute, so that a helper can apply them again for a reload. */
typedef struct Overrides {
    char config_path[PATH_MAX]; /* empty for the default */
    char values[OPTION_FIRST_FREE - OPTION_ENGINE][PATH_MAX];
} Overrides;

/* Takes a result of getopt_long() that the command has no case for. Returns 0, or logs and returns EXIT_USAGE. */
int overrides_take(Overrides *overrides, int option, char **argv);
/* Reads the configuration, and applies the overrides. BLOCKS on the configuration's filesystem. */
int overrides_load(const Overrides *overrides, Settings *ret, char **ret_error);
/* The defaults with the overrides alone. */
void overrides_on_defaults(const Overrides *overrides, Settings *ret);
