#include "track/enrichment.h"

#include "base/loop.h"
#include "diagnose/stuck_locks.h"
#include "probe/on_cpu.h"

#define PATIENCE_US SEC               /* for a new wait's details */
#define LONGEST_PATIENCE_US (3 * SEC) /* with thousands of new waits at once */
#define CROWD 500
#define MAX_ON_CPU 16
#define SPIN_RECHECK_US (5 * SEC)

typedef struct Errand {
    Followup *followup;
    Wait *wait;
} Errand;

static Errand *errand_new(Followup *followup, Wait *wait) {
    Errand *errand = NEW(Errand);
    *errand = (Errand){followup, wait};
    wait->log.probes++;
    return errand;
}

static void on_probed(Task *task, void *userdata) {
    (void)task;
    AUTO(free) Errand *errand = userdata;
    Wait *wait = errand->wait;
    if (--wait->log.probes > 0 || !wait->log.ready_mono)
        return;
    wait->log.ready_mono = 0;
    if (--errand->followup->fresh == 0)
        timer_arm(errand->followup->settled, 0);
}

static void on_sampled(Task *task, CpuMode mode, void *userdata) {
    Errand *errand = userdata;
    errand->followup->on_cpu--;
    if (mode == CPU_MODE_KERNEL)
        waits_confirm_spin(errand->followup->waits, errand->wait);
    on_probed(task, errand);
}

static bool is_due_again(const Wait *wait) {
    return wait->log.rewrite && !wait->log.reprobed;
}

/* What the wait lacks. A running task may also have a new command line by its next reminder. */
static unsigned wanted_fields(const Wait *wait) {
    const Task *task = wait->task;
    bool first = !wait->log.probed, again = first || is_due_again(wait);
    unsigned fields = 0;
    if (again && !task->user)
        fields |= 1U << FIELD_USER;
    if (again && (first || wait->role == ROLE_RUNNING || (task->cmdline.count == 0 && task_lacks(task, FIELD_CMDLINE))))
        fields |= 1U << FIELD_CMDLINE;
    if (again && !task->cgroup)
        fields |= 1U << FIELD_CGROUP;
    if (wait->role == ROLE_BLOCKED && wait->present && task->cause != CAUSE_KERNEL_SPIN &&
        (first || wait->moved || task->cause != wait->log.probed_cause ||
         (again && !wait->slow && task_lacks(task, FIELD_RESOURCE))))
        fields |= 1U << FIELD_RESOURCE;
    return fields;
}

static bool wants_perf_sample(const Wait *wait, usec_t now_mono) {
    if (wait->task->state != 'R' || wait->slow ||
        (wait->role == ROLE_BLOCKED && wait->task->cause != CAUSE_KERNEL_SPIN))
        return false;
    return (!wait->log.probed && !wait->task->kernel_stack) || is_due_again(wait) ||
           (wait->suspect_of_spin && now_mono >= wait->log.spin_check_mono);
}

static void probe(Followup *followup, Wait *wait, const StuckLocks *lock_stuck, usec_t now_mono) {
    Task *task = wait->task;
    unsigned fields = wanted_fields(wait);
    bool perf = wants_perf_sample(wait, now_mono) && followup->on_cpu < MAX_ON_CPU;
    bool user_stack = followup->settings->capture.user_stacks && !task->kernel_thread && !wait->log.probed;
    if (!wait->log.probed) {
        wait->log.ready_mono = now_mono + MIN(PATIENCE_US + followup->fresh * MSEC, LONGEST_PATIENCE_US);
        followup->fresh++;
    } else if (!fields && !perf) {
        return;
    }
    wait->moved = false;
    wait->log.reprobed = wait->log.rewrite;
    wait->log.probed = true;
    wait->log.probed_cause = task->cause;

    /* A probe may end before its call returns: this one keeps the count above 0 until all have started. */
    Errand *guard = errand_new(followup, wait);
    if (fields)
        details_fetch(followup->details, task, fields, stuck_locks_has(lock_stuck, task->pid), on_probed,
                      errand_new(followup, wait));
    if (perf) {
        followup->on_cpu++;
        wait->log.spin_check_mono = wait->suspect_of_spin ? now_mono + SPIN_RECHECK_US : 0;
        on_cpu_fetch(followup->probes, followup->symbols, task, on_sampled, errand_new(followup, wait));
    }
    if (user_stack)
        unwinder_fetch(followup->unwinder, task, stuck_locks_has(lock_stuck, task->pid), on_probed,
                       errand_new(followup, wait));
    on_probed(task, guard);
}

static void drop_cmdline(Task *task) {
    if (task->cmdline.count == 0)
        return;
    strings_done(&task->cmdline);
    task_set_missing(task, FIELD_CMDLINE, MISSING(NOT_READ, "read before the masking rules changed"));
}

void followup_mask_again(Followup *followup, const Cases *cases) {
    for (Wait *wait = waits_first(followup->waits); wait; wait = wait->next) {
        drop_cmdline(wait->task);
        wait->log.remind_mono = wait->log.written_hash = 0;
        wait->log.reprobed = false;
    }
    for (const Case *c = cases_first(cases); c; c = c->next) {
        FOREACH(task, c->incident->tasks.items, c->incident->tasks.count)
            drop_cmdline(*task);
        if (c->incident->culprit)
            drop_cmdline(c->incident->culprit);
    }
}

void followup_start(Followup *followup, const Sample *sample) {
    AUTO(stuck_locks_done) StuckLocks lock_stuck = stuck_locks_find(&sample->tasks);
    for (Wait *wait = waits_first(followup->waits); wait; wait = wait->next)
        /* In a crowd, the stacks that are still to be read matter more than anything else. */
        if (!wait->ended && wait->log.probes == 0 && !(wait->stack_is_coming && sample->tasks.count > CROWD))
            probe(followup, wait, &lock_stuck, sample->time_mono);
}
