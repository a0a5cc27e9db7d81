#include "diagnose/triage.h"

#include <fnmatch.h>

Triage triage_make(const Waits *waits, const Settings *settings, usec_t time, usec_t time_mono) {
    Triage triage = {.settings = settings, .time = time, .time_mono = time_mono};
    size_t count = 0;
    for (Wait *wait = waits_first(waits); wait; wait = wait->next) {
        assert(!wait->ended);
        *ARRAY_PUSH(triage.waits, count) = wait;
        task_list_add(&triage.tasks, wait->task);
    }
    triage.stalls = stalls_find(&triage.tasks, false);
    return triage;
}

void triage_done(Triage *triage) {
    stalls_done(&triage->stalls);
    task_list_done(&triage->tasks);
    free(triage->waits);
}

static bool matches(const Patterns *patterns, const char *text) {
    if (text)
        FOREACH(pattern, patterns->items, patterns->count)
            if (fnmatch(*pattern, text, 0) == 0)
                return true;
    return false;
}

/* To ignore a cause is also to ignore those who wait behind it. */
static bool is_ignored(const IgnoreSettings *ignore, const Stall *stall, const Task *task) {
    return cause_in(task->cause, ignore->causes) || cause_in(stall->deepest->cause, ignore->causes) ||
           matches(&ignore->names, task->comm) || matches(&ignore->units, task->unit);
}

bool triage_counts(const Triage *triage, const Stall *stall, const Wait *wait) {
    return wait_is_blocked(wait) && !is_ignored(&triage->settings->ignore, stall, wait->task);
}

StallVerdict triage_judge(const Triage *triage, const Stall *stall, bool is_open) {
    StallVerdict verdict = {INCIDENT_TRANSIENT, NULL};
    FOREACH(member, stall->members, stall->member_count) {
        const Wait *wait = triage->waits[member->position];
        if (!triage_counts(triage, stall, wait))
            continue;
        if (wait_is_stuck(wait, triage->settings->after_us))
            return (StallVerdict){INCIDENT_STUCK, wait};
        if (wait->slow && (is_open || wait->present))
            verdict = (StallVerdict){INCIDENT_SLOW, wait};
        else if (!verdict.wait)
            verdict.wait = wait;
    }
    return verdict;
}

bool wait_is_pending(const Wait *wait) {
    return wait->stack_is_coming || wait->details == DETAILS_DUE;
}

bool triage_lacks_details(const Triage *triage, const Stall *stall) {
    FOREACH(member, stall->members, stall->member_count) {
        const Wait *wait = triage->waits[member->position];
        bool decides = wait->task == stall->deepest || wait->task == stall->culprit ||
                       wait_is_stuck(wait, triage->settings->after_us);
        if (decides && wait_is_pending(wait))
            return true;
    }
    return false;
}

const Wait *triage_deepest_wait(const Triage *triage, const Stall *stall) {
    const StallMember *member = stall->members;
    while (triage->tasks.items[member->position] != stall->deepest)
        member++;
    return triage->waits[member->position];
}
