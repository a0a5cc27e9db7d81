/* Takes the readings that an incident's graph asks for. readers.c has the table: a row and a read_*.c file for each. */
#pragma once

#include "helper/pool.h"
#include "model/reading_request.h"

/* `readings` lasts for the call. It has exactly one, except for READING_LOAD and READING_MESSAGE. A reading that failed
 * has its reason, and one of something that is gone is empty. */
typedef void (*ReadingsDone)(const Readings *readings, void *userdata);

/* Takes them in a probe helper, under a deadline. Never blocks. `done` is called once, possibly before this returns. */
void readers_fetch(Pool *probes, const ReadingRequest *request, ReadingsDone done, void *userdata);
/* The same in this process, from the /proc, /sys and /dev below `root_fd`. BLOCKS as each reader's header says. */
void readers_read(int root_fd, const ReadingRequest *request, Readings *out);
