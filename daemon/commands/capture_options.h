/* The options that override the configuration, as `record`, `now` and `check` share them. */
#pragma once

#include "commands/options.h"
#include "model/settings.h"

/* How many options stand for a key of the configuration. */
#define OVERRIDE_COUNT 6

/* Rows for a table of options. They fill in the Overrides that `overrides` points to. */
/* clang-format off */
#define CAPTURE_OPTIONS(overrides) \
    {"config", 'c', required_argument, option_config_path, .target = (overrides)}, \
    {"engine", 0, required_argument, option_override, .target = (overrides)}, \
    {"states", 0, required_argument, option_override, .target = (overrides)}, \
    {"user-stacks", 0, no_argument, option_override, .target = (overrides), .implied = "yes"}, \
    {"log-dir", 0, required_argument, option_override, .target = (overrides), .shortest = "l"}, \
    {"log-level", 0, required_argument, option_override, .target = (overrides)}

#define CAPTURE_OPTIONS_HELP \
    "  -c, --config FILE  the configuration (" KSTACKS_CONFIG_FILE ")\n" \
    "  --engine ENGINE    auto, bpf or proc; auto takes BPF where it loads\n" \
    "  --states STATES    D, R or DR: tasks that are blocked, running or both\n" \
    "  --user-stacks      also take user stacks, without stopping the tasks\n" \
    "  --log-level LEVEL  info or debug; debug says on stderr why each incident opened, joined another or closed\n"
/* clang-format on */

/* Paths are kept absolute, so that a helper can apply them again for a reload. */
typedef struct Overrides {
    char config_path[PATH_MAX]; /* empty for the default */
    char values[OVERRIDE_COUNT][PATH_MAX];
} Overrides;

/* Values of Option.take, with an Overrides as the target. option_override() finds the key by the option's name. */
int option_config_path(const OptionUse *use);
int option_override(const OptionUse *use);

/* Reads the configuration, and applies the overrides. BLOCKS on the configuration's filesystem. */
int overrides_load(const Overrides *overrides, Settings *ret, char **ret_error);
/* The defaults with the overrides alone. */
void overrides_on_defaults(const Overrides *overrides, Settings *ret);
