#include "diagnose/members.h"

#include <uthash.h>

#define MAX_MEMBERS 1000
#define MAX_ODD_ONES 200
/* Sets the keys of stacks apart from thread ids. */
#define STACK_KEY_BIT (UINT64_C(1) << 63)

typedef struct MemberPosition {
    uint64_t key;
    size_t position;
    UT_hash_handle hh;
} MemberPosition;

static const MemberPosition *find(const Members *members, uint64_t key) {
    MemberPosition *member;
    HASH_FIND(hh, members->index, &key, sizeof(key), member);
    return member;
}

static void insert(Members *members, uint64_t key, size_t position) {
    MemberPosition *member = NEW(MemberPosition);
    *member = (MemberPosition){.key = key, .position = position};
    HASH_ADD(hh, members->index, key, sizeof(key), member);
}

MemberOutcome members_add(Members *members, Incident *incident, Task *task, size_t *ret_position) {
    bool is_culprit = task == incident->culprit;
    const MemberPosition *member = find(members, task->tid);
    if (member) {
        *ret_position = member->position;
        Task **kept = &incident->tasks.items[member->position];
        if (*kept == task || (task->waited_us <= (*kept)->waited_us && !is_culprit))
            return MEMBER_KEPT;
        task_unref(TAKE_VALUE(*kept, task_ref(task)));
        return MEMBER_REPLACED;
    }

    uint64_t stack_key = stack_hash(task->kernel_stack) | STACK_KEY_BIT;
    bool is_odd = !find(members, stack_key);
    size_t bound = is_odd || is_culprit ? MAX_MEMBERS + MAX_ODD_ONES : MAX_MEMBERS;
    if (incident->tasks.count >= bound && !members->unbounded)
        return MEMBER_OMITTED;
    *ret_position = incident->tasks.count;
    if (is_odd)
        insert(members, stack_key, *ret_position);
    insert(members, task->tid, *ret_position);
    task_list_add(&incident->tasks, task);
    return MEMBER_ADDED;
}

void members_done(Members *members) {
    MemberPosition *member = members->index;
    HASH_CLEAR(hh, members->index);
    while (member)
        free(TAKE_VALUE(member, member->hh.next));
}
