/* Finds who brought a root into its state. Pure. */
#pragma once

#include "diagnose/resolution.h"

/* Gives nobody where there is no such person, or while a reading is to come. The actor borrows from the survey. */
Actor actor_search(Resolution *resolution, const Thing *root);
Actor actor_search_stopper(Resolution *resolution, pid_t pid);
