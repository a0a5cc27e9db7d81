/* Whether a configured path can serve. It changes nothing on the disk. */
#pragma once

#include "helper/pool.h"

typedef enum PathUse {
    PATH_DIRECTORY, /* to be written in, and made if need be */
    PATH_FILE,      /* to be replaced, in a directory that exists */
    PATH_PROGRAM,
} PathUse;

/* `path` is absolute. Runs the event loop for a few seconds at most. Returns 0 or a negative errno. */
int check_path(Pool *probes, const char *path, PathUse use);
