#include "report/gaps.h"

#define MAX_REASON 256

void gaps_done(Gaps *gaps) {
    FOREACH(gap, gaps->items, gaps->count)
        free(gap->reason);
    free(gaps->items);
    *gaps = (Gaps){0};
}

static int by_time(const void *a, const void *b) {
    const Gap *x = a, *y = b;
    return x->start != y->start ? (x->start > y->start) - (x->start < y->start) : (x->end > y->end) - (x->end < y->end);
}

static int by_host(const void *a, const void *b) {
    uintptr_t x = (uintptr_t)((const Gap *)a)->host, y = (uintptr_t)((const Gap *)b)->host;
    return x != y ? (x > y) - (x < y) : by_time(a, b);
}

static int longest_first(const void *a, const void *b) {
    const Gap *x = a, *y = b;
    return (x->end - x->start < y->end - y->start) - (x->end - x->start > y->end - y->start);
}

/* `next` does not start before `kept`. */
static bool absorb(Gap *kept, Gap *next) {
    if (kept->host != next->host || next->start > kept->end ||
        !(kept->inferred || next->inferred || streq(kept->reason, next->reason)))
        return false;
    if (kept->inferred && !next->inferred) {
        string_replace(&kept->reason, next->reason);
        kept->inferred = false;
    }
    kept->end = MAX(kept->end, next->end);
    free(next->reason);
    return true;
}

void gaps_finish(Gaps *gaps) {
    if (gaps->count == 0)
        return;
    qsort(gaps->items, gaps->count, sizeof(Gap), by_host);
    Gap *kept = gaps->items;
    FOREACH(gap, gaps->items + 1, gaps->count - 1)
        if (!absorb(kept, gap))
            *++kept = *gap;
    gaps->count = kept + 1 - gaps->items;
    qsort(gaps->items, gaps->count, sizeof(Gap), by_time);
}

void gaps_add(Gaps *gaps, const char *host, usec_t start, usec_t end, const char *reason, bool inferred) {
    if (gaps->count >= GAPS_MAX) {
        gaps_finish(gaps);
        qsort(gaps->items, gaps->count, sizeof(Gap), longest_first);
        for (; gaps->count > GAPS_MAX / 4 * 3; gaps->omitted++)
            free(gaps->items[--gaps->count].reason);
    }
    *ARRAY_PUSH(gaps->items, gaps->count) = (Gap){
        .host = host,
        .start = MIN(start, end),
        .end = MAX(start, end),
        .reason = xstrndup(reason, MAX_REASON),
        .inferred = inferred,
    };
}
