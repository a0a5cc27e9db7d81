/* Chooses among the processes that may be a server. Pure. */
#pragma once

#include "host/processes.h"
#include "model/reading.h"

/* Adds the only one to the reading, or else the only one that is stopped, or else a few, or else none. */
void server_choose(Reading *reading, const Processes *possible, Certainty certainty);
