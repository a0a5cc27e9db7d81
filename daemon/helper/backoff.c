#include "helper/backoff.h"

#include <uthash.h>

#include "base/alloc.h"

#define FIRST_PAUSE_US (2 * SEC)
#define LONGEST_PAUSE_US (5 * MINUTE)
#define MAX_ENTRIES 8192

typedef struct BackoffEntry {
    uint64_t key;
    usec_t pause_us, until_mono;
    UT_hash_handle hh;
} BackoffEntry;

static BackoffEntry *find(const Backoff *backoff, uint64_t key) {
    BackoffEntry *entry;
    HASH_FIND(hh, backoff->entries, &key, sizeof(key), entry);
    return entry;
}

void backoff_forget(Backoff *backoff, uint64_t key) {
    BackoffEntry *entry = find(backoff, key);
    if (!entry)
        return;
    HASH_DEL(backoff->entries, entry);
    free(entry);
}

void backoff_fail(Backoff *backoff, uint64_t key, usec_t now_mono) {
    const BackoffEntry *last = find(backoff, key);
    /* A failure long after the last is a new one, perhaps of a reused id. */
    bool repeated = last && now_mono < last->until_mono + 2 * LONGEST_PAUSE_US;
    usec_t pause_us = repeated ? MIN(last->pause_us * 2, LONGEST_PAUSE_US) : FIRST_PAUSE_US;
    backoff_forget(backoff, key);
    if (HASH_COUNT(backoff->entries) >= MAX_ENTRIES)
        backoff_forget(backoff, backoff->entries->key);

    BackoffEntry *entry = NEW(BackoffEntry);
    *entry = (BackoffEntry){.key = key, .pause_us = pause_us, .until_mono = now_mono + pause_us};
    HASH_ADD(hh, backoff->entries, key, sizeof(key), entry);
}

bool backoff_holds(const Backoff *backoff, uint64_t key, usec_t now_mono) {
    const BackoffEntry *entry = find(backoff, key);
    return entry && now_mono < entry->until_mono;
}

void backoff_done(Backoff *backoff) {
    while (backoff->entries)
        backoff_forget(backoff, backoff->entries->key);
}
