/* Sums the tasks of a stall up for the resolvers. Pure. */
#pragma once

#include "diagnose/origin.h"
#include "diagnose/stalls.h"
#include "diagnose/waits.h"

/* `waits` and `tasks` are those among which the stall was found. */
Origin origin_make(const Stall *stall, Wait *const *waits, const TaskList *tasks, usec_t after_us);
