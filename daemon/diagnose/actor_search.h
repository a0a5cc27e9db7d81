/* Finds who brought a root into its state. Pure. */
#pragma once

#include "diagnose/resolution.h"

/* Gives nobody where there is no such person, or while a reading is to come. The actor borrows from the survey. */
Actor actor_search(Resolution *resolution, const Thing *root);
Actor actor_search_stopper(Resolution *resolution, pid_t pid);

/* Of a READING_IO_USERS, by the recent bytes: the busiest process of the unit that did most, or NULL, with the bytes of
 * that unit and of all. Processes in no cgroup of their own each count by themselves. */
const Dependency *io_users_find_top(const Reading *users, double *ret_bytes, double *ret_total);
