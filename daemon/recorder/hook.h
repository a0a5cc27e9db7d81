/* Runs `[incident] command`: no shell, a time limit, and a few at a time. Nothing here blocks. */
#pragma once

#include "helper/pool.h"
#include "model/settings.h"

NEVER_NULL Pool *hook_pool_new(sd_event *event, Spawner *spawner);
/* Logs a warning if the command cannot be run, fails or takes too long. */
void hook_run(Pool *pool, const Settings *settings, const Buffer *input);
