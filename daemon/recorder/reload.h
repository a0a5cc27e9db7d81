/* Reads the configuration again, in a helper: its disk may be the one that hangs. Nothing here blocks. */
#pragma once

#include "helper/pool.h"
#include "model/settings.h"

/* Runs in the helper, which sees memory as it was when the spawner started. On failure it sets `*ret_error`. */
typedef int (*SettingsLoader)(Settings *ret, char **ret_error);
/* Gets the new settings, or else NULL and the reason. */
typedef void (*ReloadDone)(const Settings *settings, const char *error, void *userdata);

void reload_start(Pool *probes, SettingsLoader load, ReloadDone done, void *userdata);
/* Puts back into `fresh` the settings that need a restart. Returns their names if any had changed, else NULL. */
const char *reload_keep_fixed(Settings *fresh, const Settings *current);
