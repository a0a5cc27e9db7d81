#include "report/comparison.h"

#include <uthash.h>

#include "present/words.h"

#define WORSE_BY 1.25

typedef struct LostEntry {
    LostTime lost;
    UT_hash_handle hh;
} LostEntry;

static void add_named(LostEntry **entries, const Buffer *name, usec_t time_us, bool is_earlier) {
    if (name->length == 0 || time_us == 0)
        return;
    LostEntry *entry;
    HASH_FIND(hh, *entries, name->data, name->length, entry);
    if (!entry) {
        entry = NEW(LostEntry);
        entry->lost.name = xstrdup(name->data);
        HASH_ADD_KEYPTR(hh, *entries, entry->lost.name, name->length, entry);
    }
    *(is_earlier ? &entry->lost.earlier_us : &entry->lost.now_us) += time_us;
}

/* `task` may be NULL. */
static void add_lost(LostEntry **entries, Cause cause, const Task *task, usec_t time_us, bool is_earlier) {
    Buffer names[ASPECT_COUNT] = {0};
    buffer_puts(&names[ASPECT_CAUSE], cause_name(cause));
    if (task) {
        text_escape(&names[ASPECT_MOUNT], resource_host_mount(&task->resource) ?: "");
        if (task->pod)
            words_pod(&names[ASPECT_UNIT], task->pod);
        else if (task->unit)
            text_escape(&names[ASPECT_UNIT], task->unit);
    }
    for (Aspect aspect = 0; aspect < ASPECT_COUNT; aspect++) {
        add_named(&entries[aspect], &names[aspect], time_us, is_earlier);
        buffer_done(&names[aspect]);
    }
}

static bool knows_cpu_waits(const Report *report) {
    FOREACH(recording, report->recordings, report->recording_count)
        if (recording->first && recording->info.cpus == 0)
            return false;
    return true;
}

static ComparedSpan add_report(LostEntry **entries, const Report *report, bool with_cpu, bool is_earlier) {
    ComparedSpan span = {.report = report};
    FOREACH(sum, report->stacks.items, report->stacks.count)
        if (sum->cause != CAUSE_CPU_WAIT)
            add_lost(entries, sum->cause, sum->task, sum->total_us, is_earlier);
    FOREACH(recording, report->recordings, report->recording_count) {
        const HostHistory *history = &recording->history;
        span.recorded_us += activity_series_recorded(&history->series) ?: recording->last - recording->first;
        FOREACH(share, history->shares.items, with_cpu ? history->shares.count : 0)
            add_lost(entries, CAUSE_CPU_WAIT, share->program, share->times.queued_us, is_earlier);
    }
    return span;
}

static int most_grown_first(const void *a, const void *b) {
    const LostTime *x = a, *y = b;
    double x_us = (double)x->now_us - x->expected_us, y_us = (double)y->now_us - y->expected_us;
    return x_us != y_us ? (x_us < y_us) - (x_us > y_us) : strcmp(x->name, y->name);
}

static LostTimes take_sorted(LostEntry **entries, double scale) {
    LostTimes times = {0};
    LostEntry *entry = *entries;
    HASH_CLEAR(hh, *entries);
    while (entry) {
        entry->lost.expected_us = scale * (double)entry->lost.earlier_us;
        *ARRAY_PUSH(times.items, times.count) = entry->lost;
        free(TAKE_VALUE(entry, entry->hh.next));
    }
    if (times.count > 0)
        qsort(times.items, times.count, sizeof(LostTime), most_grown_first);
    return times;
}

Comparison comparison_between(const Report *now, const Report *earlier) {
    LostEntry *entries[ASPECT_COUNT] = {0};
    bool with_cpu = knows_cpu_waits(now) && knows_cpu_waits(earlier);
    Comparison comparison = {.now = add_report(entries, now, with_cpu, false)};
    comparison.earlier = add_report(entries, earlier, with_cpu, true);
    double scale = (double)comparison.now.recorded_us / (double)MAX(comparison.earlier.recorded_us, 1);
    for (Aspect aspect = 0; aspect < ASPECT_COUNT; aspect++)
        comparison.aspects[aspect] = take_sorted(&entries[aspect], scale);
    return comparison;
}

void comparison_done(Comparison *comparison) {
    FOREACH(times, comparison->aspects, ASPECT_COUNT) {
        FOREACH(lost, times->items, times->count)
            free(lost->name);
        free(times->items);
    }
    *comparison = (Comparison){0};
}

bool lost_time_is_worse(const LostTime *lost) {
    return (double)lost->now_us >= MAX(WORSE_BY * lost->expected_us, lost->expected_us + SEC);
}
