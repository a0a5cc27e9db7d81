/* Decides when a wait is told of: when it begins, when it changes, and at reminders whose interval doubles. Pure. */
#pragma once

#include "diagnose/waits.h"
#include "model/settings.h"
#include "track/events.h"

/* Zeroed, it is that of a wait that nobody has been told of. */
typedef struct WaitSchedule {
    bool told;
    bool reminder_due, refreshed; /* the probes for the reminder have been started */
    unsigned changes;             /* since the last reminder */
    uint64_t told_hash;
    usec_t told_mono, reminder_mono;
} WaitSchedule;

/* Notes a reminder that has come due with the sample at `time_mono`. Returns true, once for each, to have the wait's
 * details renewed before it is told. */
bool wait_schedule_wants_refresh(WaitSchedule *schedule, usec_t time_mono);
/* Makes the next sample refresh the wait and tell it as changed. */
void wait_schedule_force_change(WaitSchedule *schedule);
/* Whether an event other than the end is due. If so, it counts as told. */
bool wait_schedule_advance(WaitSchedule *schedule, const Wait *wait, const Settings *settings, usec_t time_mono,
                           WaitEvent *ret);

/* The time until the next reminder of something that began `age_us` ago. Its age doubles from one to the next, until
 * they come once an hour. */
usec_t reminder_interval(usec_t age_us, usec_t shortest_us);
