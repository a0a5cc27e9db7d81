#include "diagnose/stalls.h"

#define NONE SIZE_MAX

/* One for each task, at the same position. */
typedef struct Node {
    size_t holder;
    size_t end;     /* of its chain */
    size_t root;    /* of an end: the task that stands for all chains that end there */
    size_t victims; /* of an end */
    size_t walk;    /* the walk that passed through it */
    bool cycle;     /* of an end */
} Node;

typedef struct Keyed {
    uint64_t key;
    size_t index;
} Keyed;

static int compare_keys(const void *a, const void *b) {
    const Keyed *x = a, *y = b;
    return x->key < y->key ? -1 : x->key > y->key;
}

static int compare_keyed(const void *a, const void *b) {
    const Keyed *x = a, *y = b;
    return x->key != y->key ? compare_keys(a, b) : (x->index < y->index ? -1 : x->index > y->index);
}

bool root_is_deeper(const Task *task, Cause cause, const Resource *resource) {
    if (cause_info(task->cause)->layer != cause_info(cause)->layer)
        return cause_info(task->cause)->layer > cause_info(cause)->layer;
    return resource_identity(&task->resource) && !resource_identity(resource);
}

static bool waited_longer(const Task *a, const Task *b) {
    return a->waited_us != b->waited_us ? a->waited_us > b->waited_us : a->tid < b->tid;
}

static bool is_better_root(const Task *a, const Task *b) {
    return root_is_deeper(a, b->cause, &b->resource) ||
           (!root_is_deeper(b, a->cause, &a->resource) && waited_longer(a, b));
}

static uint64_t root_key(const Task *root, bool pasted) {
    const char *identity = resource_identity(&root->resource);
    if (identity && cause_info(root->cause)->layer >= LAYER_PAGE)
        return hash_string(HASH_SEED, identity);

    if (pasted && cause_info(root->cause)->layer >= LAYER_PAGE && cause_info(root->cause)->layer <= LAYER_VOLUME)
        return hash_string(HASH_SEED, "a local disk");

    uint64_t key = hash_string(HASH_SEED, cause_name(root->cause));
    switch (root->cause) {
    case CAUSE_RTNL_LOCK:
        return key;
    case CAUSE_CGROUP_FROZEN:
    case CAUSE_MEMORY:
        return hash_string(key, root->unit ? root->unit : root->cgroup);
    case CAUSE_KERNEL_SPIN:
        return hash_string(hash_string(key, root->unit), root->comm);
    case CAUSE_UNKNOWN:
    case CAUSE_KERNEL_LOCK:
    case CAUSE_KERNEL_SYNC:
    case CAUSE_DRIVER:
        break;
    default:
        if (pasted && !identity)
            return key;
    }
    return identity ? hash_string(key, identity)
                    : hash_u64(hash_string(key, root->unit), stack_hash(root->kernel_stack));
}

static void link_holders(const TaskList *tasks, Node *nodes) {
    AUTO(free) Keyed *by_tid = xcalloc(tasks->count, sizeof(Keyed));
    for (size_t i = 0; i < tasks->count; i++)
        by_tid[i] = (Keyed){tasks->items[i]->tid, i};
    qsort(by_tid, tasks->count, sizeof(Keyed), compare_keyed);

    for (size_t i = 0; i < tasks->count; i++) {
        const Task *task = tasks->items[i];
        const Keyed *holder = NULL;
        if (task_is_blocked(task) && task->blocked_by.tid)
            holder = bsearch(&(Keyed){.key = task->blocked_by.tid}, by_tid, tasks->count, sizeof(Keyed), compare_keys);
        nodes[i] = (Node){.holder = holder ? holder->index : NONE, .end = NONE, .root = NONE, .walk = NONE};
    }
}

/* Finds where the chain from `start` ends. A cycle ends at the task in it that has waited longest. */
static void follow(const TaskList *tasks, Node *nodes, size_t start, bool pasted) {
    size_t at = start;
    while (nodes[at].end == NONE && nodes[at].holder != NONE && nodes[at].walk != start) {
        nodes[at].walk = start;
        at = nodes[at].holder;
    }

    size_t end = nodes[at].end != NONE ? nodes[at].end : at;
    if (nodes[at].end == NONE && nodes[at].holder != NONE) {
        /* Only owners that the kernel named make a deadlock. Its log calls every owner likely. */
        bool proven = true;
        size_t i = at;
        do {
            proven = proven && tasks->items[i]->blocked_by.certainty == CERTAINTY_MEASURED;
            end = waited_longer(tasks->items[i], tasks->items[end]) ? i : end;
            i = nodes[i].holder;
        } while (i != at);
        nodes[end].cycle = proven || pasted;
    }
    for (at = start; at != NONE && nodes[at].end == NONE; at = nodes[at].holder)
        nodes[at].end = end;
}

static void find_roots(const TaskList *tasks, Node *nodes) {
    for (size_t i = 0; i < tasks->count; i++) {
        const Task *task = tasks->items[i];
        size_t end = nodes[i].end, *root = &nodes[end].root;
        if (!task_is_blocked(task))
            continue;
        nodes[end].victims += i != end || nodes[end].cycle;
        if (task_is_blocked(tasks->items[end]))
            *root = end;
        else if (nodes[i].holder == end && (*root == NONE || is_better_root(task, tasks->items[*root])))
            *root = i;
    }
}

/* Kernel threads and sync() often name no filesystem. A wait for a lock with no known holder, or for something unknown,
 * may name one but not the reason. */
static bool explains(const Task *stalled, const Group *orphan) {
    const Task *root = orphan->root;
    CauseLayer layer = cause_info(root->cause)->layer, other = cause_info(stalled->cause)->layer;
    if (other < LAYER_PAGE || !resource_identity(&stalled->resource))
        return false;
    if (resource_identity(&root->resource))
        return layer <= LAYER_TASK && (!orphan->culprit || orphan->culprit == root) && !orphan->deadlock &&
               !resources_differ(&root->resource, &stalled->resource);
    return layer >= LAYER_PAGE &&
           (stalled->cause == root->cause || layer <= LAYER_WRITEBACK || MAX(layer, other) <= LAYER_VOLUME);
}

/* A group joins the one stall that can explain it, if there is just one. */
static uint64_t adopted_key(const Group *orphan, const Groups *groups) {
    const Group *found = NULL;
    if (orphan->root->summed)
        return orphan->key;
    FOREACH(group, groups->items, groups->count) {
        if (group->longest_us < orphan->longest_us / 2 || !explains(group->root, orphan))
            continue;
        if (found)
            return orphan->key;
        found = group;
    }
    return found ? found->key : orphan->key;
}

static Groups collect(const TaskList *tasks, const Node *nodes, Keyed *keyed, size_t count) {
    qsort(keyed, count, sizeof(Keyed), compare_keyed);
    Groups groups = {0};
    size_t most_victims = 0;
    FOREACH(entry, keyed, count) {
        if (groups.count == 0 || groups.items[groups.count - 1].key != entry->key) {
            ARRAY_PUSH(groups.items, groups.count)->key = entry->key;
            most_victims = 0;
        }
        Group *group = &groups.items[groups.count - 1];
        Task *task = tasks->items[entry->index];
        const Node *node = &nodes[entry->index];
        *ARRAY_PUSH(group->members, group->member_count) = entry->index;
        if (task_is_blocked(task))
            group->longest_us = MAX(group->longest_us, task->waited_us);
        if (node->end != entry->index)
            continue;

        Task *root = tasks->items[node->root];
        if (!group->root || is_better_root(root, group->root))
            group->root = root;
        if (node->victims > 0 && !group->deadlock && (node->victims > most_victims || node->cycle)) {
            most_victims = node->victims;
            group->culprit = task;
            group->deadlock = node->cycle;
        }
    }
    return groups;
}

Groups chains_group(const TaskList *tasks, bool pasted) {
    AUTO(free) Node *nodes = xcalloc(tasks->count, sizeof(Node));
    link_holders(tasks, nodes);
    for (size_t i = 0; i < tasks->count; i++)
        follow(tasks, nodes, i, pasted);
    find_roots(tasks, nodes);

    AUTO(free) Keyed *keyed = xcalloc(tasks->count, sizeof(Keyed));
    size_t count = 0;
    for (size_t i = 0; i < tasks->count; i++)
        if (nodes[nodes[i].end].root != NONE)
            keyed[count++] = (Keyed){root_key(tasks->items[nodes[nodes[i].end].root], pasted), i};
    Groups groups = collect(tasks, nodes, keyed, count);

    bool adopted = false;
    Keyed *entry = keyed;
    FOREACH(group, groups.items, groups.count) {
        uint64_t key = adopted_key(group, &groups);
        adopted = adopted || key != group->key;
        for (size_t i = 0; i < group->member_count; i++)
            entry++->key = key;
    }
    if (!adopted)
        return groups;
    groups_done(&groups);
    return collect(tasks, nodes, keyed, count);
}

void groups_done(Groups *groups) {
    FOREACH(group, groups->items, groups->count)
        free(group->members);
    free(groups->items);
    *groups = (Groups){0};
}
