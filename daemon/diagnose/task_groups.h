/* Tasks that are alike, gathered so that thousands of them read as a few lines. Pure. */
#pragma once

#include "model/task.h"

typedef struct TaskGroup {
    TaskList tasks; /* never empty; the longest wait first */
    size_t count;   /* of its members, which may be more than `tasks` still holds */
    unsigned depth; /* in a chain: 0 waits for no other group, 1 for the last group of depth 0, and so on */
    bool holds;     /* others among the tasks wait for these */
    /* What all members share with the first. */
    bool one_unit, one_path, one_holder;
} TaskGroup;

typedef struct TaskGroups {
    TaskGroup *items;
    size_t count;
} TaskGroups;

/* By state, cause and kernel stack, and by user stack too if asked. Blocked tasks come first, running ones last, and
 * the larger group before the smaller. */
TaskGroups groups_by_stack(const TaskList *tasks, bool user_stacks);
/* By program, unit, call and cause, with each group followed by those that wait for it. The culprit, which may be NULL,
 * is first and alone; a cycle is cut there. */
TaskGroups groups_by_chain(const TaskList *tasks, Task *culprit);

/* Moves the group that has `task`, which may be NULL, to the front if that is blocked. Not for a chain. */
void task_groups_put_first(TaskGroups *groups, const Task *task);
/* The one way to pick a few tasks that stand for many. It keeps the first `most_groups` with one task each, and more
 * tasks while there are fewer than `most_tasks`. The groups keep their counts. Returns the members of those that went.
 */
size_t task_groups_thin(TaskGroups *groups, size_t most_groups, size_t most_tasks);
/* The first task of each group, then the second of each, and so on. */
TaskList task_groups_flatten(const TaskGroups *groups);
void task_groups_done(TaskGroups *groups);
#define task_groups_done_cleanup task_groups_done
