#include "track/wait_schedule.h"

#define LONGEST_INTERVAL_US HOUR
/* A throttled task can show another stack in every sample. After so many since its reminder, changes are spaced out. */
#define MAX_CHANGES 4
#define CHANGE_INTERVAL_US MINUTE

usec_t reminder_interval(usec_t age_us, usec_t shortest_us) {
    return MAX(MIN(age_us, LONGEST_INTERVAL_US), shortest_us);
}

/* Covers what is worth telling of a task again. */
static uint64_t substance_hash(const Wait *wait) {
    const Task *task = wait->task;
    uint64_t hash = hash_u64(hash_u64(HASH_SEED, stack_hash(task->kernel_stack)), task->blocked_by.tid);
    hash = hash_u64(hash_string(hash, task->resource.path), wait->slow);
    /* The waker is told with the end. */
    for (Field field = 0; field < FIELD_COUNT; field++)
        if (field != FIELD_WAKER && task_lacks(task, field))
            hash = hash_string(hash_u64(hash, field), task_missing(task, field).reason);
    return hash;
}

bool wait_schedule_wants_refresh(WaitSchedule *schedule, usec_t time_mono) {
    if (schedule->told && time_mono >= schedule->reminder_mono)
        schedule->reminder_due = true;
    return schedule->reminder_due && !TAKE_VALUE(schedule->refreshed, true);
}

void wait_schedule_force_change(WaitSchedule *schedule) {
    schedule->reminder_mono = schedule->told_hash = 0;
    schedule->refreshed = false;
}

static void plan_reminder(WaitSchedule *schedule, const Wait *wait, const Settings *settings, usec_t from_mono) {
    usec_t shortest_us = MAX(settings->after_us, 2 * settings->period_us);
    schedule->reminder_mono = from_mono + reminder_interval(from_mono - wait->seen_mono, shortest_us);
    schedule->reminder_due = schedule->refreshed = false;
    schedule->changes = 0;
}

/* A running task has another stack each time that it is sampled, so only its reminders tell of that. */
static bool may_tell_change(const WaitSchedule *schedule, const Wait *wait, usec_t time_mono) {
    return !wait->runs && (schedule->changes < MAX_CHANGES || time_mono >= schedule->told_mono + CHANGE_INTERVAL_US);
}

bool wait_schedule_advance(WaitSchedule *schedule, const Wait *wait, const Settings *settings, usec_t time_mono,
                           WaitEvent *ret) {
    uint64_t hash = substance_hash(wait);
    bool changed = hash != schedule->told_hash;
    WaitEvent event = WAIT_CHANGED;
    if (!schedule->told) {
        event = WAIT_BEGAN;
        plan_reminder(schedule, wait, settings, wait->seen_mono);
    } else if (schedule->reminder_due) {
        event = changed || wait->runs ? WAIT_CHANGED : WAIT_STILL;
        plan_reminder(schedule, wait, settings, time_mono);
    } else if (changed && may_tell_change(schedule, wait, time_mono)) {
        schedule->changes++;
    } else {
        return false;
    }
    schedule->told = true;
    schedule->told_hash = hash;
    schedule->told_mono = time_mono;

    /* A holder needs no reminder, because those who wait for it have theirs. */
    if (event == WAIT_STILL && !wait_is_blocked(wait))
        return false;
    *ret = event;
    return true;
}
