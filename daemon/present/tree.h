/* An incident as the rows of a tree: its root, the layers above that, and the tasks that wait on each. Pure. */
#pragma once

#include "diagnose/task_groups.h"
#include "model/incident.h"

/* It borrows from the incident and its chain. */
typedef struct TreeRow {
    unsigned depth;
    const TaskGroup *group; /* it is either this, */
    const Node *layer;      /* or this, */
    const Node *filesystem; /* which may be a device with this on it */
} TreeRow;

typedef struct Tree {
    TreeRow *rows; /* depth first */
    size_t count;
    size_t tasks_left_out;
} Tree;

/* It has all layers, and the first `max_groups` groups of the chain. */
Tree tree_make(const Incident *incident, const TaskGroups *chain, size_t max_groups);
void tree_done(Tree *tree);
#define tree_done_cleanup tree_done

/* What stands beside a layer's name, escaped: "thin pool, 100% of 64 GiB, queueing writes" or "/srv/pg (ext4)" */
void words_layer_caption(Buffer *out, const TreeRow *row);
