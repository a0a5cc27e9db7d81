#include "diagnose/tally.h"

#include "model/trace_news.h"

/* Past so many groups, the next ones are coarser. There are only as many of the coarsest as there are causes. */
#define GROUPS_OF_A_LIKENESS 32
#define MAX_LISTED 200

/* After a quiet time so many entries can be written at once, and from then on one in each interval. */
typedef struct Allowance {
    int64_t burst, interval_us;
} Allowance;

static const Allowance for_all = {512, 2500 * MSEC}, for_a_program = {128, 5 * SEC};

static void charge(int64_t *paid_mono, const Allowance *allowance, usec_t now_mono) {
    int64_t now = (int64_t)now_mono, earliest = now - allowance->burst * allowance->interval_us;
    *paid_mono = MIN(MAX(*paid_mono, earliest) + allowance->interval_us, now + (int64_t)TRACE_LONGEST_DELAY_US);
}

static void pay(Tally *tally, const TallyGroup *group, usec_t now_mono) {
    charge(&tally->paid_mono, &for_all, now_mono);
    charge(&tally->program_paid_mono[group->program % TALLY_ACCOUNTS], &for_a_program, now_mono);
}

static bool can_pay(const Tally *tally, const TallyGroup *group, usec_t now_mono) {
    return MAX(tally->paid_mono, tally->program_paid_mono[group->program % TALLY_ACCOUNTS]) < (int64_t)now_mono;
}

/* The monotonic clock starts at the boot, which must not count as a time of spending. */
static void open_accounts(Tally *tally) {
    tally->has_accounts = true;
    tally->paid_mono = INT64_MIN;
    FOREACH(paid_mono, tally->program_paid_mono, TALLY_ACCOUNTS)
        *paid_mono = INT64_MIN;
}

static TallyGroup *group_for(TallyGroups *groups, const Wakeup *wakeup) {
    const uint64_t keys[] = {
        [LIKE_STACK] = hash_u64(wakeup->program, wakeup->stack),
        [LIKE_PROGRAM] = hash_u64(wakeup->program, wakeup->cause),
        [LIKE_CAUSE] = wakeup->cause,
    };
    Likeness likeness = LIKE_STACK;
    for (;; likeness++) {
        FOREACH(group, groups->items, groups->count)
            if (group->key == keys[likeness])
                return group;
        if (likeness == LIKE_CAUSE || groups->count < (size_t)(likeness + 1) * GROUPS_OF_A_LIKENESS)
            break;
    }
    TallyGroup *group = ARRAY_PUSH(groups->items, groups->count);
    *group = (TallyGroup){.key = keys[likeness],
                          .program = wakeup->program,
                          .likeness = likeness,
                          .first_mono = wakeup->end_mono,
                          .pid = wakeup->pid,
                          .tid = wakeup->tid};
    return group;
}

/* The listed waits are kept in order, the longest first. */
static void list(TallyGroup *group, const Wakeup *wakeup) {
    (void)ARRAY_PUSH(group->listed, group->listed_count);
    size_t at = group->listed_count - 1;
    for (; at > 0 && group->listed[at - 1].task->waited_us < wakeup->length_us; at--)
        group->listed[at] = group->listed[at - 1];
    group->listed[at] = wakeup->describe(wakeup);
}

void tally_add(Tally *tally, const Wakeup *wakeup) {
    if (!tally->has_accounts)
        open_accounts(tally);
    TallyGroup *group = group_for(&tally->groups, wakeup);
    group->first_mono = MIN(group->first_mono, wakeup->end_mono);
    group->last_mono = MAX(group->last_mono, wakeup->end_mono);
    group->pid = group->pid == wakeup->pid ? group->pid : 0;
    group->tid = group->tid == wakeup->tid ? group->tid : 0;

    /* Once it sums, the group saves up to be told. */
    bool may_list = group->rest.waits == 0 && tally->listed_count < MAX_LISTED;
    if (group->listed_count == 0 || (may_list && can_pay(tally, group, wakeup->end_mono))) {
        list(group, wakeup);
        tally->listed_count++;
        pay(tally, group, wakeup->end_mono);
        return;
    }
    if (group->rest.waits == 0)
        pay(tally, group, wakeup->end_mono);
    TracedWait *shortest = &group->listed[group->listed_count - 1];
    lengths_add(&group->rest, MIN(wakeup->length_us, shortest->task->waited_us));
    if (wakeup->length_us > shortest->task->waited_us) {
        traced_wait_done(shortest);
        group->listed_count--;
        list(group, wakeup);
    }
}

TallyGroups tally_take_due(Tally *tally, usec_t now_mono) {
    TallyGroups due = {0};
    size_t kept = 0;
    FOREACH(group, tally->groups.items, tally->groups.count) {
        if (now_mono < group->first_mono + TRACE_LONGEST_DELAY_US && !can_pay(tally, group, now_mono)) {
            tally->groups.items[kept++] = *group;
            continue;
        }
        *ARRAY_PUSH(due.items, due.count) = *group;
        tally->listed_count -= group->listed_count;
    }
    tally->groups.count = kept;
    if (kept == 0)
        free(TAKE_PTR(tally->groups.items));
    return due;
}

void tally_groups_done(TallyGroups *groups) {
    FOREACH(group, groups->items, groups->count) {
        FOREACH(wait, group->listed, group->listed_count)
            traced_wait_done(wait);
        free(group->listed);
        lengths_done(&group->rest);
    }
    free(groups->items);
    *groups = (TallyGroups){0};
}
