#include "model/node.h"

#include "base/text.h"

static const char *const kind_names[NODE_KIND_COUNT] = {
    [NODE_TASK] = "task",     [NODE_PROCESS] = "process", [NODE_FILESYSTEM] = "filesystem",
    [NODE_DEVICE] = "device", [NODE_SERVER] = "server",
};

static const char *const state_names[NODE_STATE_COUNT] = {
    [NODE_UNKNOWN] = "unknown",
    [NODE_SUSPENDED] = "suspended",
    [NODE_STOPPED] = "stopped",
};

void node_assign(Node *node, const Node *source) {
    Node copy = *source;
    copy.name = xstrdup(source->name);
    copy.readings = measurements_copy(&source->readings);
    node_done(node);
    *node = copy;
}

void node_done(Node *node) {
    free(node->name);
    measurements_done(&node->readings);
    *node = (Node){0};
}

const char *node_kind_name(NodeKind kind) {
    return kind_names[kind];
}

int node_kind_from_name(const char *name, NodeKind *ret) {
    int index = NAME_INDEX(kind_names, name);
    if (index >= 0)
        *ret = index;
    return MIN(index, 0);
}

const char *node_state_name(NodeState state) {
    return state_names[state];
}

NodeState node_state_from_name(const char *name) {
    return MAX(NAME_INDEX(state_names, name), NODE_UNKNOWN);
}
