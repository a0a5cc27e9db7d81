#include "track/decision_log.h"

#include "base/log.h"

static const char *const reasons[REASON_COUNT] = {
    [REASON_LONG_WAIT] = "one wait has passed incident.after",
    [REASON_SLOW_TASK] = "a task is blocked in most samples, and the work that it waits for moves",
    [REASON_ANY_WAIT] = "a task is blocked, though not known to be for long",
    [REASON_INHERITED] = "the recorder's state had it open",
    [REASON_RELAPSE] = "its root has stalled again within a minute",
    [REASON_SAME_ROOT] = "what it waits for has the same root",
    [REASON_NEW_ROOT] = "the layers below show another root",
    [REASON_ACTOR] = "its actor has been found",
    [REASON_SAME_STALL] = "it waits for the same thing",
    [REASON_BEHIND_HOLDER] = "it waits for another task, and that chain ends in this stall",
    [REASON_ONLY_EXPLANATION] = "no other stall can explain its wait",
    [REASON_SHARED_TASKS] = "it waits for the same thing as a task that is in the incident",
    [REASON_GOT_STUCK] = "it is stuck now, as one wait has passed incident.after",
    [REASON_DEEPER_CAUSE] = "a task shows a deeper cause, or names the resource",
    [REASON_NEW_CULPRIT] = "its largest chain ends at this culprit",
    [REASON_DEADLOCK] = "its chain is a cycle of lock owners",
    [REASON_CLOCK_STEP] = "the clock was set",
    [REASON_RECOVERED] = "its stuck tasks have moved on or ended, or are ignored now",
    [REASON_NO_LONGER_SLOW] = "its tasks are not slow any more, or are ignored now",
    [REASON_MOVED] = "its tasks turned out to wait for what another incident is about",
    [REASON_UNCLAIMED] = "none of its waits was found after the restart",
};

/* "cp[812] (inode-lock on nas1:/export, 12s, rwsem edge to 499)" */
static void put_task(Buffer *out, const Task *task) {
    buffer_printf(out, "%s[%d] (", task->comm ?: "task", task->tid);
    if (!task_is_blocked(task)) {
        buffer_printf(out, "not blocked, in state %s)", task_state_text(task->state));
        return;
    }
    buffer_puts(out, cause_name(task->cause));
    if (resource_identity(&task->resource))
        buffer_printf(out, " on %s", resource_identity(&task->resource));
    buffer_printf(out, ", %s", format_duration(task->waited_us).text);
    if (task->blocked_by.tid)
        buffer_printf(out, ", %s edge to %d", edge_kind_name(task->blocked_by.kind), task->blocked_by.tid);
    buffer_putc(out, ')');
}

void decision_log(const IncidentChange *change, const Settings *settings) {
    if (!log_debug_is_on() || change->kind == CHANGE_REPLACED)
        return;
    const Incident *incident = change->incident;
    AUTO(buffer_done) Buffer what = {0}, who = {0};
    if (change->kind == CHANGE_OPENED || change->kind == CHANGE_RESUMED)
        buffer_printf(&what, "%s as %s", change->kind == CHANGE_OPENED ? "opened" : "resumed",
                      incident_kind_name(incident->kind));
    else if (change->kind == CHANGE_JOINED)
        buffer_printf(&what, "was joined by %zu task%s", change->count, change->count == 1 ? "" : "s");
    else if (*incident->successor)
        buffer_printf(&what, "closed and joined incident %s", incident->successor);
    else
        buffer_puts(&what, change->kind == CHANGE_CLOSED ? "closed" : "was revised");

    if (change->reason == REASON_LONG_WAIT || change->reason == REASON_GOT_STUCK)
        buffer_printf(&who, " (%s)", format_duration(settings->after_us).text);
    if (change->reason == REASON_NEW_ROOT)
        buffer_printf(&who, "; %s (%s)", incident_root(incident)->name,
                      node_state_name(incident_root(incident)->state));
    if (change->task) {
        buffer_puts(&who, change->count > 1 ? "; the first is " : "; ");
        put_task(&who, change->task);
    }
    log_debug("incident %s %s: %s%s", incident->id, what.data, reasons[change->reason], buffer_string(&who));
}
