/* A path as a BPF program reads it: its names from the innermost outwards, each with its NUL, and last the empty name
 * of the root. Usable from BPF. */
#pragma once

#define PATH_PARTS_LEVELS 16
#define PATH_PARTS_BYTES 512 /* a power of two */
#define PATH_PART_BYTES 256
/* The verifier wants room for a whole name after the last place where one may start. */
#define PATH_PARTS_ROOM (PATH_PARTS_BYTES + PATH_PART_BYTES)

#ifndef __bpf__

#include <stddef.h>

/* `prefix` and then the path, which is "/" for the root. NULL if `size` is 0. The caller frees it. Pure. */
char *path_parts_join(const char *prefix, const char *parts, size_t size);

#endif
