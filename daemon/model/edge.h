/* How one node of the wait graph waits for another. */
#pragma once

#include <stdbool.h>

typedef enum EdgeKind {
    /* From a task to a task. */
    EDGE_LOCK, /* a kernel lock whose type is not known */
    EDGE_MUTEX,
    EDGE_RWSEM,
    EDGE_VFORK,
    EDGE_JOURNAL, /* to the thread that commits it */
    /* Down the layers of storage. */
    EDGE_RESOURCE,     /* from a task to its filesystem, or to a bare device */
    EDGE_DISK,         /* from a filesystem to its block device */
    EDGE_LOWER_DEVICE, /* from a partition or a map to what it is built on */
    EDGE_NETWORK,      /* from a filesystem to its server on another host */
    EDGE_FUSE,         /* from a filesystem to the process that serves it */
    EDGE_KIND_COUNT,
} EdgeKind;

typedef enum Certainty {
    CERTAINTY_LIKELY,   /* inferred */
    CERTAINTY_MEASURED, /* the kernel says so */
} Certainty;

static inline bool edge_is_between_tasks(EdgeKind kind) {
    return kind < EDGE_RESOURCE;
}

const char *edge_kind_name(EdgeKind kind);
/* Returns 0 or -EINVAL. */
int edge_kind_from_name(const char *name, EdgeKind *ret);
