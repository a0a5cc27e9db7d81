/* The edges from a task to the task that holds it up. Pure. */
#pragma once

#include "diagnose/resolution.h"

/* To the task that blocked_by names: the scan finds a lock's owner and a vfork child. */
void resolve_stated_holder(Resolution *resolution);
/* The same, or else to the likeliest holder, going by stacks and paths. */
void resolve_holder(Resolution *resolution);
