/* Follows blocked_by to the end of each chain, and groups the chains that share a root cause. Pure. */
#pragma once

#include "model/task.h"

typedef struct Group {
    uint64_t key;  /* the same for the same root cause, in any sample and any run */
    Task *root;    /* the last blocked task of a chain; of several, the one that waits on the deepest layer */
    Task *culprit; /* the end of the chain that holds up the most tasks, or NULL if none waits for another */
    bool deadlock;
    size_t *members; /* as positions in the list that was grouped: the waiting tasks, and their holders */
    size_t member_count;
    usec_t longest_us;
} Group;

typedef struct Groups {
    Group *items;
    size_t count;
} Groups;

/* Every task with `seen.waiting` ends up in one group. The groups borrow the tasks. A `pasted` log names
 * no resource or unit, so there a cause that is specific enough makes a group by itself. */
Groups chains_group(const TaskList *tasks, bool pasted);
void groups_done(Groups *groups);
#define groups_done_cleanup groups_done

/* Whether `task` tells more of a root cause than the cause and resource so far: a disk lies behind the page that it
 * holds up, and either behind a lock. */
bool root_is_deeper(const Task *task, Cause cause, const Resource *resource);
