/* A node of the wait graph: a task, or a thing that tasks wait on. The names of kinds and states are public. Pure. */
#pragma once

#include "model/edge.h"
#include "model/measure.h"

typedef enum NodeKind {
    NODE_TASK,
    NODE_PROCESS,
    NODE_FILESYSTEM,
    NODE_DEVICE,
    NODE_SERVER,
    NODE_KIND_COUNT,
} NodeKind;

/* Any state but the first says that a reading has shown the node to be at fault. */
typedef enum NodeState {
    NODE_UNKNOWN,
    NODE_SUSPENDED,
    NODE_STOPPED,
    NODE_STATE_COUNT,
} NodeState;

/* As an incident keeps it, after the graph is gone. It owns its name and readings. */
typedef struct Node {
    NodeKind kind;
    char *name; /* "dm-3", "nas1", "sshfs[40]"; NULL for no node */
    NodeState state;
    Certainty certainty; /* that the tasks wait for it */
    Measurements readings;
} Node;

static inline bool node_is_known(const Node *node) {
    return node->name;
}

void node_assign(Node *node, const Node *source);
void node_done(Node *node);
#define node_done_cleanup node_done

const char *node_kind_name(NodeKind kind);
/* Returns 0 or -EINVAL. */
int node_kind_from_name(const char *name, NodeKind *ret);
const char *node_state_name(NodeState state);
/* NODE_UNKNOWN for a name that this version does not know. */
NodeState node_state_from_name(const char *name);
