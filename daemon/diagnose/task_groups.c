#include "diagnose/task_groups.h"

#include <uthash.h>

#include "diagnose/chains.h"
#include "diagnose/classify.h"
#include "diagnose/resolvers.h"

/* A task, while it is being placed. */
typedef struct PlacedTask {
    Task *task;
    uint64_t key, holder_key; /* equal within a group; in a chain the key includes the holder's */
    unsigned depth;
    int rank;
    bool holds;
} PlacedTask;

/* A group, while the groups are being ordered. */
typedef struct GroupNode {
    TaskGroup group;
    uint64_t key, parent_key;
    size_t weight; /* its tasks and all that wait for them */
    int rank;      /* the higher comes first */
    struct GroupNode *parent, *children, *sibling;
    UT_hash_handle hh;
} GroupNode;

void task_groups_done(TaskGroups *groups) {
    FOREACH(group, groups->items, groups->count)
        task_list_done(&group->tasks);
    free(groups->items);
    *groups = (TaskGroups){0};
}

void task_groups_put_first(TaskGroups *groups, const Task *task) {
    for (size_t i = 0; task && task_is_blocked(task) && i < groups->count; i++) {
        TaskGroup group = groups->items[i];
        if (!task_list_find(&group.tasks, task->tid))
            continue;
        memmove(groups->items + 1, groups->items, i * sizeof(TaskGroup));
        groups->items[0] = group;
        return;
    }
}

static void group_finish(TaskGroup *group) {
    qsort(group->tasks.items, group->tasks.count, sizeof(Task *), compare_longest_wait_first);
    const Task *first = group->tasks.items[0];
    group->count = group->tasks.count;
    group->one_unit = group->one_path = group->one_holder = true;
    FOREACH(task, group->tasks.items, group->tasks.count) {
        group->one_unit &= streq((*task)->unit, first->unit);
        group->one_path &= streq((*task)->resource.path, first->resource.path);
        group->one_holder &= (*task)->blocked_by.tid == first->blocked_by.tid;
    }
}

static int lightest_first(const GroupNode *a, const GroupNode *b) {
    if (a->rank != b->rank)
        return a->rank - b->rank;
    if (a->weight != b->weight)
        return a->weight < b->weight ? -1 : 1;
    return -compare_longest_wait_first(a->group.tasks.items, b->group.tasks.items);
}

static GroupNode *gather(PlacedTask *members, size_t count, GroupNode *storage) {
    GroupNode *nodes = NULL;
    FOREACH(member, members, count) {
        GroupNode *node;
        HASH_FIND(hh, nodes, &member->key, sizeof(member->key), node);
        if (!node) {
            node = storage++;
            node->key = member->key;
            node->parent_key = member->holder_key;
            node->group.depth = member->depth;
            node->rank = member->rank;
            HASH_ADD(hh, nodes, key, sizeof(node->key), node);
        }
        node->group.holds |= member->holds;
        task_list_add(&node->group.tasks, member->task);
    }
    return nodes;
}

static int deepest_first(const GroupNode *a, const GroupNode *b) {
    return (a->group.depth < b->group.depth) - (a->group.depth > b->group.depth);
}

/* Makes groups of the members with equal keys, and lists them depth first, the heaviest branch first. */
static TaskGroups arrange(PlacedTask *members, size_t count) {
    AUTO(free) GroupNode *storage = xcalloc(count, sizeof(GroupNode));
    GroupNode *nodes = gather(members, count, storage), root = {0};

    HASH_SORT(nodes, deepest_first);
    for (GroupNode *node = nodes; node; node = node->hh.next) {
        group_finish(&node->group);
        if (node->group.depth > 0)
            HASH_FIND(hh, nodes, &node->parent_key, sizeof(node->parent_key), node->parent);
        if (!node->parent || node->parent->group.depth >= node->group.depth)
            node->parent = &root;
        node->weight += node->group.count;
        node->parent->weight += node->weight;
    }
    HASH_SORT(nodes, lightest_first);
    for (GroupNode *node = nodes; node; node = node->hh.next) {
        node->sibling = node->parent->children;
        node->parent->children = node;
    }
    HASH_CLEAR(hh, nodes);

    TaskGroups groups = {0};
    for (GroupNode *node = root.children; node;) {
        *ARRAY_PUSH(groups.items, groups.count) = node->group;
        GroupNode *next = node->children;
        for (; !next && node; node = node->parent)
            next = node->sibling;
        node = next;
    }
    return groups;
}

/* One for each task of the graph. The edge of the task at `end` does not count. */
static PlacedTask *place_tasks(const Graph *graph, size_t end) {
    PlacedTask *members = xcalloc(graph->task_count, sizeof(PlacedTask));
    for (size_t i = 0; i < graph->task_count; i++) {
        members[i].task = graph->vertices[i].task;
        const Edge *edge = graph_edge_to_task(graph, i);
        if (edge && i != end)
            members[edge->to].holds = true;
    }
    return members;
}

TaskGroups groups_by_stack(const TaskList *tasks, bool user_stacks) {
    AUTO(graph_done) Graph graph = graph_as_stated(tasks);
    AUTO(free) PlacedTask *members = place_tasks(&graph, NO_VERTEX);
    FOREACH(member, members, tasks->count) {
        const Task *task = member->task;
        uint64_t key = hash_u64(hash_u64(HASH_SEED, stack_hash(task->kernel_stack)), task->cause * 256 + task->state);
        key = hash_string(key, task_missing(task, FIELD_KERNEL_STACK).reason);
        member->key = user_stacks ? hash_u64(key, user_stack_hash(task->user_stack)) : key;
        member->rank = task_is_blocked(task) ? 2 : task->state != 'R';
    }
    return arrange(members, tasks->count);
}

/* Equal for tasks that would get the same row below the same holder's. */
static uint64_t chain_key(const PlacedTask *member, const Task *culprit) {
    const Task *task = member->task;
    uint64_t key = hash_bytes(hash_u64(HASH_SEED, member->holder_key), task->comm, task_kind_length(task));
    key = hash_string(hash_string(key, task->syscall), task->resource.mount);
    key = hash_string(hash_u64(key, task->cause), task_waits_for(task, false));
    const bool flags[] = {member->holds, task == culprit, task->blocked_by.tid != 0, task_is_blocked(task),
                          task->blocked_by.certainty == CERTAINTY_MEASURED};
    return hash_bytes(key, flags, sizeof(flags));
}

/* A pasted log may have several tasks with no id. */
static bool is_same_task(const Task *a, const Task *b) {
    return a == b || (a->tid != 0 && a->tid == b->tid);
}

TaskGroups groups_by_chain(const TaskList *tasks, Task *culprit) {
    AUTO(task_list_done) TaskList all = {0};
    if (culprit)
        task_list_add(&all, culprit);
    FOREACH(task, tasks->items, tasks->count)
        if (!culprit || !is_same_task(*task, culprit))
            task_list_add(&all, *task);

    size_t end = culprit ? 0 : NO_VERTEX;
    AUTO(graph_done) Graph graph = graph_as_stated(&all);
    AUTO(chains_done) Chains chains = chains_walk(&graph, end);
    AUTO(free) PlacedTask *members = place_tasks(&graph, end);
    FOREACH(position, chains.order, all.count) {
        PlacedTask *member = &members[*position];
        size_t holder = chains.links[*position].next;
        if (holder != NO_VERTEX) {
            member->holder_key = members[holder].key;
            member->depth = members[holder].depth + 1;
        }
        member->rank = *position == end;
        member->key = chain_key(member, culprit);
    }
    return arrange(members, all.count);
}

size_t task_groups_thin(TaskGroups *groups, size_t most_groups, size_t most_tasks) {
    size_t dropped = 0;
    while (groups->count > most_groups) {
        TaskGroup *group = &groups->items[--groups->count];
        dropped += group->count;
        task_list_done(&group->tasks);
    }

    /* The groups take turns, so that a crowd leaves room for the odd ones. */
    AUTO(free) size_t *kept = xcalloc(groups->count, sizeof(size_t));
    size_t total = 0;
    for (size_t turn = 0; turn < MAX(most_tasks, 1); turn++)
        for (size_t i = 0; i < groups->count; i++)
            if (turn < groups->items[i].tasks.count && (turn == 0 || total < most_tasks)) {
                kept[i]++;
                total++;
            }
    for (size_t i = 0; i < groups->count; i++) {
        AUTO(task_list_done) TaskList all = TAKE_VALUE(groups->items[i].tasks, (TaskList){0});
        FOREACH(task, all.items, kept[i])
            task_list_add(&groups->items[i].tasks, *task);
    }
    return dropped;
}

TaskList task_groups_flatten(const TaskGroups *groups) {
    TaskList tasks = {0};
    for (size_t turn = 0, before = SIZE_MAX; tasks.count != before; turn++) {
        before = tasks.count;
        FOREACH(group, groups->items, groups->count)
            if (turn < group->tasks.count)
                task_list_add(&tasks, group->tasks.items[turn]);
    }
    return tasks;
}
