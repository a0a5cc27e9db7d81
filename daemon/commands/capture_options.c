#include "commands/capture_options.h"

#include <assert.h>

#include "base/text.h"
#include "commands/config.h"

/* In the order of Overrides.values. */
static const struct {
    const char *option, *section, *key;
} keys[OVERRIDE_COUNT] = {
    {.option = "engine", .section = "sample", .key = "engine"},
    {.option = "states", .section = "sample", .key = "states"},
    {.option = "user-stacks", .section = "sample", .key = "user_stacks"},
    {.option = "period", .section = "sample", .key = "period"},
    {.option = "log-dir", .section = "log", .key = "directory"},
    {.option = "log-level", .section = "log", .key = "level"},
};

int option_config_path(const OptionUse *use) {
    Overrides *overrides = use->option->target;
    AUTO(free) char *directory = *use->value == '/' ? NULL : get_current_dir_name();
    AUTO(free) char *path = directory ? xasprintf("%s/%s", directory, use->value) : xstrdup(use->value);
    if (!*use->value || strlen(path) >= sizeof(overrides->config_path))
        return usage_error(use->command, "-c needs the path of a file");
    string_copy(overrides->config_path, sizeof(overrides->config_path), path);
    return GO_ON;
}

int option_override(const OptionUse *use) {
    Overrides *overrides = use->option->target;
    size_t i = 0;
    while (i < OVERRIDE_COUNT && !streq(keys[i].option, use->option->name))
        i++;
    assert(i < OVERRIDE_COUNT);

    AUTO(free) Settings *trial = NEW(Settings);
    AUTO(free) char *error = NULL;
    config_defaults(trial);
    if (config_set(trial, keys[i].section, keys[i].key, use->value, &error) < 0)
        return usage_error(use->command, "--%s: %s", keys[i].option, error);
    /* config_set() has made the directory absolute. */
    string_copy(overrides->values[i], PATH_MAX, streq(keys[i].option, "log-dir") ? trial->log.directory : use->value);
    return GO_ON;
}

/* option_override() has checked each value. */
static void apply(const Overrides *overrides, Settings *settings) {
    for (size_t i = 0; i < ELEMENTS(keys); i++) {
        AUTO(free) char *error = NULL;
        if (*overrides->values[i])
            config_set(settings, keys[i].section, keys[i].key, overrides->values[i], &error);
    }
}

void overrides_on_defaults(const Overrides *overrides, Settings *ret) {
    config_defaults(ret);
    apply(overrides, ret);
}

int overrides_load(const Overrides *overrides, Settings *ret, char **ret_error) {
    config_defaults(ret);
    int r = config_load(*overrides->config_path ? overrides->config_path : NULL, ret, ret_error);
    if (r >= 0)
        apply(overrides, ret);
    return r;
}
