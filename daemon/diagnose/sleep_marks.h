/* Decides which sleeps are waits, and makes their tasks blocked. A sleep is one only if it is for I/O in flight, is
 * part of a cycle, or leads to a task that is held up, or over a lock to one that is stopped. Pure. */
#pragma once

#include "diagnose/troubles.h"
#include "model/sleep.h"

typedef struct SleepRules {
    usec_t least_us;   /* for which a cycle or a stop must have lasted */
    usec_t after_us;   /* a reader that was asleep this long before its other end got stuck is only idle */
    bool explains_all; /* every sleeper gets its cause and its holder, also if that makes no wait */
} SleepRules;

/* The threads that a sample must have for these sleeps to be judged, unsorted. */
ThreadSet sleeps_worth_scanning(const Sleeps *sleeps, const ThreadSet *troubled, const SleepRules *rules);

/* Readers that wait for each other, or for a parent that waits for them, may be a heartbeat or a watch on each other's
 * death. A task in D is NULL here. */
bool sleeps_in_cycle_are_stuck(const Sleep *const *sleeps, size_t count);

/* A victim's wait is dated no earlier than what it waits behind. Returns how many there are. */
unsigned sleeps_mark(const Sleeps *sleeps, const Troubles *troubles, const SleepRules *rules, const TaskList *tasks);
/* For a thread whose I/O has been in flight for `age_us`. Returns whether that made it blocked. */
bool sleep_mark_async(const Sleep *sleep, usec_t age_us, Task *task);

/* Drops the tasks that are not blocked, do not count as running, and that nobody waits for. */
void tasks_drop_bystanders(TaskList *tasks, bool keep_running);
