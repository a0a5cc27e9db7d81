#include "diagnose/task_groups.h"

#include <uthash.h>

#include "diagnose/classify.h"

/* A task, while it is being placed. */
typedef struct Member {
    Task *task;
    struct Member *holder;
    uint64_t key; /* equal within a group; in a chain it includes the holder's */
    unsigned depth;
    int rank;
    bool holds, visiting, placed;
    UT_hash_handle hh; /* by thread id */
} Member;

/* A group, while the groups are being ordered. */
typedef struct Node {
    TaskGroup group;
    uint64_t key, parent_key;
    size_t weight; /* its tasks and all that wait for them */
    int rank;      /* the higher comes first */
    struct Node *parent, *children, *sibling;
    UT_hash_handle hh;
} Node;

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

size_t task_kind_length(const Task *task) {
    if (!task->comm)
        return 0;
    return task->kernel_thread && startswith(task->comm, "kworker/") ? strlen("kworker") : strlen(task->comm);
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

static int lightest_first(const Node *a, const Node *b) {
    if (a->rank != b->rank)
        return a->rank - b->rank;
    if (a->weight != b->weight)
        return a->weight < b->weight ? -1 : 1;
    return -compare_longest_wait_first(a->group.tasks.items, b->group.tasks.items);
}

static Node *gather(Member *members, size_t count, Node *storage) {
    Node *nodes = NULL;
    FOREACH(member, members, count) {
        Node *node;
        HASH_FIND(hh, nodes, &member->key, sizeof(member->key), node);
        if (!node) {
            node = storage++;
            node->key = member->key;
            node->parent_key = member->holder ? member->holder->key : 0;
            node->group.depth = member->depth;
            node->rank = member->rank;
            HASH_ADD(hh, nodes, key, sizeof(node->key), node);
        }
        node->group.holds |= member->holds;
        task_list_add(&node->group.tasks, member->task);
    }
    return nodes;
}

static int deepest_first(const Node *a, const Node *b) {
    return (a->group.depth < b->group.depth) - (a->group.depth > b->group.depth);
}

/* Makes groups of the members with equal keys, and lists them depth first, the heaviest branch first. */
static TaskGroups arrange(Member *members, size_t count) {
    AUTO(free) Node *storage = xcalloc(count, sizeof(Node));
    Node *nodes = gather(members, count, storage), root = {0};

    HASH_SORT(nodes, deepest_first);
    for (Node *node = nodes; node; node = node->hh.next) {
        group_finish(&node->group);
        if (node->group.depth > 0)
            HASH_FIND(hh, nodes, &node->parent_key, sizeof(node->parent_key), node->parent);
        if (!node->parent || node->parent->group.depth >= node->group.depth)
            node->parent = &root;
        node->weight += node->group.count;
        node->parent->weight += node->weight;
    }
    HASH_SORT(nodes, lightest_first);
    for (Node *node = nodes; node; node = node->hh.next) {
        node->sibling = node->parent->children;
        node->parent->children = node;
    }
    HASH_CLEAR(hh, nodes);

    TaskGroups groups = {0};
    for (Node *node = root.children; node;) {
        *ARRAY_PUSH(groups.items, groups.count) = node->group;
        Node *next = node->children;
        for (; !next && node; node = node->parent)
            next = node->sibling;
        node = next;
    }
    return groups;
}

/* The culprit is left waiting for nobody. */
static void find_holders(Member *members, size_t count, const Task *culprit) {
    Member *by_tid = NULL;
    FOREACH(member, members, count)
        if (member->task->tid)
            HASH_ADD_KEYPTR(hh, by_tid, &member->task->tid, sizeof(pid_t), member);
    FOREACH(member, members, count) {
        if (member->task->blocked_by.tid && member->task != culprit)
            HASH_FIND(hh, by_tid, &member->task->blocked_by.tid, sizeof(pid_t), member->holder);
        if (member->holder)
            member->holder->holds = true;
    }
    HASH_CLEAR(hh, by_tid);
}

TaskGroups groups_by_stack(const TaskList *tasks, bool user_stacks) {
    AUTO(free) Member *members = xcalloc(tasks->count, sizeof(Member));
    for (size_t i = 0; i < tasks->count; i++) {
        Task *task = members[i].task = tasks->items[i];
        uint64_t key = hash_u64(hash_u64(HASH_SEED, stack_hash(task->kernel_stack)), task->cause * 256 + task->state);
        key = hash_string(key, task->missing[FIELD_KERNEL_STACK].reason);
        members[i].key = user_stacks ? hash_u64(key, user_stack_hash(task->user_stack)) : key;
        members[i].rank = task_is_blocked(task) ? 2 : task->state != 'R';
    }
    find_holders(members, tasks->count, NULL);
    return arrange(members, tasks->count);
}

static uint64_t chain_key(const Member *member, const Task *culprit) {
    const Task *task = member->task;
    uint64_t key = hash_u64(HASH_SEED, member->holder ? member->holder->key : 0);
    key = hash_bytes(key, task->comm, task_kind_length(task));
    key = hash_string(hash_string(key, task->syscall), task->resource.mount);
    key = hash_string(hash_u64(key, task->cause), task_waits_for(task, false));
    const bool flags[] = {member->holds, task == culprit, task->blocked_by.tid != 0, task_is_blocked(task),
                          task->blocked_by.certainty == CERTAINTY_MEASURED};
    return hash_bytes(key, flags, sizeof(flags));
}

/* Gives `member` and its holders their keys, from the far end of the chain back. `path` has room for all members. */
static void place(Member *member, const Task *culprit, Member **path) {
    size_t length = 0;
    for (; member && !member->placed; member = member->holder) {
        member->visiting = true;
        path[length++] = member;
        if (member->holder && member->holder->visiting && !member->holder->placed)
            member->holder = NULL;
    }
    while (length-- > 0) {
        member = path[length];
        member->depth = member->holder ? member->holder->depth + 1 : 0;
        member->key = chain_key(member, culprit);
        member->placed = true;
    }
}

TaskGroups groups_by_chain(const TaskList *tasks, Task *culprit) {
    AUTO(free) Member *members = xcalloc(tasks->count + 1, sizeof(Member));
    size_t count = 0;
    if (culprit)
        members[count++] = (Member){.task = culprit, .rank = 1};
    FOREACH(task, tasks->items, tasks->count)
        if (!culprit || (*task != culprit && (culprit->tid == 0 || (*task)->tid != culprit->tid)))
            members[count++].task = *task;

    find_holders(members, count, culprit);
    AUTO(free) Member **path = xcalloc(count, sizeof(Member *));
    FOREACH(member, members, count)
        place(member, culprit, path);
    return arrange(members, count);
}
