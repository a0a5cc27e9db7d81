/* Reads the configuration in a helper, because its disk may be the one that hangs. */
#pragma once

#include "helper/pool.h"
#include "model/settings.h"

/* Runs in the helper, which sees memory as it was when the spawner started. On failure it sets `*ret_error`. */
typedef int (*SettingsLoader)(Settings *ret, char **ret_error);
/* Gets the new settings, or else NULL and the reason. */
typedef void (*ReloadDone)(const Settings *settings, const char *error, void *userdata);

/* Never blocks. `done` is called once, possibly before this returns. */
void reload_start(Pool *probes, SettingsLoader load, ReloadDone done, void *userdata);
/* For commands: BLOCKS for a fraction of a second at most. Returns 0, or the error of the loader along with its
 * `*ret_error`, or an error of the pool with NULL there. `*ret` is written only on success. */
int reload_wait(Pool *pool, SettingsLoader load, Settings *ret, char **ret_error);
/* Puts back into `fresh` the settings that need a restart. Returns their names if any had changed, else NULL. */
const char *reload_keep_fixed(Settings *fresh, const Settings *current);
