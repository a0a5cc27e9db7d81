/* Runs `[incident] command`: no shell, a time limit, and a few at a time. Nothing here blocks. */
#pragma once

#include "helper/pool.h"
#include "model/settings.h"

typedef struct Hooks {
    Pool *pool;
    unsigned unfinished;
} Hooks;

NEVER_NULL Pool *hook_pool_new(sd_event *event, Spawner *spawner);
/* Logs a warning if the command cannot be run, fails or takes too long. */
void hook_run(Hooks *hooks, const Settings *settings, const Buffer *input);
