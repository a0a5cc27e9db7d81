/* Takes the readings that an incident's graph asks for. readers.c has the table: a row and a read_*.c file for each. */
#pragma once

#include "diagnose/evidence_round.h"
#include "helper/pool.h"

/* `readings` lasts for the call. A reading that failed is among them, with its reason. */
typedef void (*ReadingsDone)(const Readings *readings, void *userdata);

/* Takes them in a probe helper, under a deadline. Never blocks. `done` is called once, possibly before this returns. */
void readers_fetch(Pool *probes, const ReadingRequest *request, ReadingsDone done, void *userdata);
/* The same in this process, from the /proc, /sys and /dev below `root_fd`. BLOCKS as each reader's header says. */
void readers_read(int root_fd, const ReadingRequest *request, Readings *out);
