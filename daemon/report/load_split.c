#include "report/load_split.h"

#include <uthash.h>

typedef struct SplitEntry {
    uint64_t key;
    LoadShare share;
    UT_hash_handle hh;
} SplitEntry;

struct LoadSplit {
    SplitEntry *entries;
    LoadTimes unnamed;
    size_t max_programs;
};

void load_times_add(LoadTimes *times, const LoadTimes *more) {
    times->running_us += more->running_us;
    times->queued_us += more->queued_us;
    times->runnable_us += more->runnable_us;
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++)
        times->blocked_us[cause] += more->blocked_us[cause];
}

usec_t load_times_in_r(const LoadTimes *times) {
    return times->running_us + times->queued_us + times->runnable_us;
}

usec_t load_times_blocked(const LoadTimes *times) {
    usec_t total_us = 0;
    FOREACH(blocked_us, times->blocked_us, CAUSE_COUNT)
        total_us += *blocked_us;
    return total_us;
}

LoadSplit *load_split_new(size_t max_programs) {
    LoadSplit *split = NEW(LoadSplit);
    split->max_programs = max_programs;
    return split;
}

static int heaviest_first(const SplitEntry *a, const SplitEntry *b) {
    usec_t a_us = load_times_total(&a->share.times), b_us = load_times_total(&b->share.times);
    return a_us != b_us ? (a_us < b_us) - (a_us > b_us) : (a->key > b->key) - (a->key < b->key);
}

/* Empties the table. */
static LoadShares take_sorted(SplitEntry **entries) {
    LoadShares shares = {0};
    HASH_SORT(*entries, heaviest_first);
    SplitEntry *entry = *entries;
    HASH_CLEAR(hh, *entries);
    while (entry) {
        *ARRAY_PUSH(shares.items, shares.count) = entry->share;
        free(TAKE_VALUE(entry, entry->hh.next));
    }
    return shares;
}

static LoadTimes *times_for(SplitEntry **entries, uint64_t key, const Task *task) {
    SplitEntry *entry;
    HASH_FIND(hh, *entries, &key, sizeof(key), entry);
    if (!entry) {
        entry = NEW(SplitEntry);
        *entry = (SplitEntry){.key = key, .share.program = task_as_program(task)};
        HASH_ADD(hh, *entries, key, sizeof(key), entry);
    }
    if (entry->share.program->pid != task->pid)
        entry->share.program->pid = 0;
    return &entry->share.times;
}

static uint64_t key_of_program(const Task *task) {
    return hash_bytes(task_owner_key(task), task->comm, task_kind_length(task));
}

static void drop_lighter_half(LoadSplit *split) {
    AUTO(load_shares_done) LoadShares shares = take_sorted(&split->entries);
    FOREACH(share, shares.items, shares.count) {
        bool stays = HASH_COUNT(split->entries) < shares.count / 2;
        load_times_add(stays ? times_for(&split->entries, key_of_program(share->program), share->program)
                             : &split->unnamed,
                       &share->times);
    }
}

LoadTimes *load_split_times(LoadSplit *split, const Task *task) {
    if (!task || !task->comm)
        return &split->unnamed;
    if (HASH_COUNT(split->entries) >= split->max_programs)
        drop_lighter_half(split);
    return times_for(&split->entries, key_of_program(task), task);
}

LoadShares load_split_finish(LoadSplit *split, usec_t runnable_us) {
    LoadShares shares = take_sorted(&split->entries);
    LoadShare rest = {.times = split->unnamed};
    free(split);

    usec_t known_us = load_times_in_r(&rest.times);
    FOREACH(share, shares.items, shares.count)
        known_us += load_times_in_r(&share->times);
    /* Less than a hundredth is left by rounding. */
    if (runnable_us > known_us + known_us / 100)
        rest.times.runnable_us += runnable_us - known_us;
    if (load_times_total(&rest.times) > 0)
        *ARRAY_PUSH(shares.items, shares.count) = rest;
    return shares;
}

LoadShares load_shares_by_owner(const LoadShares *shares) {
    SplitEntry *owners = NULL;
    FOREACH(share, shares->items, shares->count) {
        const Task *program = share->program;
        if (!program)
            continue;
        uint64_t key = program->unit || program->pod ? task_owner_key(program) : key_of_program(program);
        load_times_add(times_for(&owners, key, program), &share->times);
    }
    return take_sorted(&owners);
}

void load_shares_done(LoadShares *shares) {
    FOREACH(share, shares->items, shares->count)
        task_unref(share->program);
    free(shares->items);
    *shares = (LoadShares){0};
}
