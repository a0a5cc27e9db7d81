#include "track/wait_events.h"

#define LONGEST_PAUSE_US HOUR
/* A throttled task can show another stack in every sample. After so many since its reminder, changes are spaced out. */
#define MAX_CHANGES 4
#define CHANGE_PAUSE_US MINUTE
/* Whole tasks written in one call, so that a burst cannot delay a sample. */
#define SLICE 1000

usec_t reminder_pause(usec_t age_us, usec_t shortest_us) {
    return MAX(MIN(age_us, LONGEST_PAUSE_US), shortest_us);
}

/* Covers what is worth writing a task again for. */
static uint64_t substance_hash(const Wait *wait) {
    const Task *task = wait->task;
    uint64_t hash = hash_u64(hash_u64(HASH_SEED, stack_hash(task->kernel_stack)), task->blocked_by.tid);
    hash = hash_u64(hash_string(hash, task->resource.path), wait->slow);
    for (Field field = 0; field < FIELD_COUNT; field++)
        if (task_lacks(task, field))
            hash = hash_string(hash_u64(hash, field), task->missing[field].reason);
    return hash;
}

void wait_log_plan(Waits *waits, usec_t time_mono) {
    for (Wait *wait = waits_first(waits); wait; wait = wait->next)
        if (wait->log.written && !wait->ended && time_mono >= wait->log.remind_mono)
            wait->log.rewrite = true;
}

TaskList wait_log_open(const Waits *waits) {
    TaskList tasks = {0};
    for (Wait *wait = waits_first(waits); wait; wait = wait->next)
        if (wait->log.written && !wait->log.finished)
            task_list_add(&tasks, wait->task);
    return tasks;
}

/* Returns the type of record that the wait is due for, or RECORD_SAMPLE for none. */
static RecordType advance(Wait *wait, const RunInfo *info, usec_t time_mono, bool stopping) {
    bool first = !wait->log.written, reminder = wait->log.rewrite;
    if (!first && (wait->log.probes > 0 || stopping))
        return RECORD_SAMPLE;

    uint64_t hash = substance_hash(wait);
    bool changed = hash != wait->log.written_hash;
    if (first || reminder) {
        usec_t shortest_us = MAX(info->after_us, 2 * info->period_us);
        usec_t from_mono = first ? wait->seen_mono : time_mono;
        wait->log.remind_mono = from_mono + reminder_pause(from_mono - wait->seen_mono, shortest_us);
        wait->log.written = true;
        wait->log.rewrite = wait->log.reprobed = false;
        wait->log.changes = 0;
    } else if (changed && wait->role != ROLE_RUNNING &&
               (wait->log.changes < MAX_CHANGES || time_mono >= wait->log.written_mono + CHANGE_PAUSE_US)) {
        wait->log.changes++;
    } else {
        return RECORD_SAMPLE;
    }
    wait->log.written_hash = hash;
    wait->log.written_mono = time_mono;
    /* Those who wait for a holder are reminder enough. */
    if (!first && !changed && wait->role == ROLE_HOLDING)
        return RECORD_SAMPLE;
    return first ? RECORD_BEGIN : changed || wait->role == ROLE_RUNNING ? RECORD_CHANGE : RECORD_STILL;
}

usec_t wait_log_write(RecordWriter *writer, Waits *waits, usec_t time, usec_t time_mono, usec_t now_mono) {
    TaskList due[RECORD_END + 1] = {0};
    usec_t next_mono = USEC_NEVER;

    for (Wait *wait = waits_first(waits), *following; wait; wait = following) {
        following = wait->next;
        if (due[RECORD_BEGIN].count + due[RECORD_CHANGE].count >= SLICE) {
            next_mono = now_mono;
            break;
        }
        if (!wait->log.written && wait->stack_is_coming && now_mono != USEC_NEVER)
            continue;
        if (!wait->log.written && wait->log.ready_mono > now_mono) {
            next_mono = MIN(next_mono, wait->log.ready_mono);
            continue;
        }
        if (!wait->log.finished) {
            RecordType type = advance(wait, &writer->info, time_mono, now_mono == USEC_NEVER);
            if (type != RECORD_SAMPLE)
                task_list_add(&due[type], wait->task);
            if (wait->ended)
                task_list_add(&due[RECORD_END], wait->task);
            wait->log.finished = wait->ended;
        }
        if (wait->log.finished && wait->log.probes == 0)
            waits_release(waits, wait);
    }

    for (RecordType type = RECORD_BEGIN; type <= RECORD_END; type++) {
        record_writer_tasks(writer, type, time, &due[type]);
        task_list_done(&due[type]);
    }
    return next_mono;
}
