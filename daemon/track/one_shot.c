#include "track/one_shot.h"

#include "base/loop.h"
#include "diagnose/classify.h"
#include "diagnose/stuck_locks.h"
#include "probe/details.h"
#include "probe/on_cpu.h"
#include "unwind/unwinder.h"

#define MAX_ON_CPU 64

static void on_probed(Task *task, void *userdata) {
    (void)task;
    (*(unsigned *)userdata)--;
}

static void on_sampled(Task *task, CpuMode mode, void *userdata) {
    (void)mode;
    on_probed(task, userdata);
}

static void fetch_details(Session *session, Details *details, const TaskList *tasks, const StuckLocks *wedged,
                          unsigned *pending) {
    unsigned on_cpu = 0;
    FOREACH(item, tasks->items, tasks->count) {
        Task *task = *item;
        unsigned fields = 1U << FIELD_USER | 1U << FIELD_CMDLINE | 1U << FIELD_CGROUP;
        (*pending)++;
        details_fetch(details, task, fields | (task_is_blocked(task) ? 1U << FIELD_RESOURCE : 0),
                      stuck_locks_has(wedged, task->pid), on_probed, pending);
        if (task->state == 'R' && !task->kernel_stack && on_cpu++ < MAX_ON_CPU) {
            (*pending)++;
            on_cpu_fetch(session->probes, session->symbols, task, on_sampled, pending);
        }
    }
}

int snapshot_take(Session *session, const CaptureSettings *settings, pid_t pid, usec_t patience_us, Sample *ret) {
    usec_t start_mono = clock_now(CLOCK_MONOTONIC);
    ScanOptions options = {
        .states = settings->states,
        .pid = pid,
        .sleep_is_stall = stack_sleep_is_stall,
        .holders = true,
        .deadline_mono = start_mono + patience_us * 3 / 4,
    };
    int r = session_scan(session, &options, ret);
    if (r < 0)
        return r;

    AUTO(stuck_locks_done) StuckLocks wedged = stuck_locks_find(&ret->tasks);
    unsigned pending = 0;
    AUTO(details_free) Details *details = details_new(session->probes, settings);
    AUTO(unwinder_free) Unwinder *unwinder = unwinder_new(session->probes, &(UnwindOptions){0});
    fetch_details(session, details, &ret->tasks, &wedged, &pending);
    FOREACH(task, ret->tasks.items, ret->tasks.count)
        if (settings->user_stacks && !(*task)->kernel_thread) {
            pending++;
            unwinder_fetch(unwinder, *task, stuck_locks_has(&wedged, (*task)->pid), on_probed, &pending);
        }

    /* Whatever has not been read by then carries its mark. */
    loop_wait(session->event, &pending, MAX(start_mono, clock_now(CLOCK_MONOTONIC) - patience_us / 2) + patience_us);
    pool_cancel(session->probes);
    return 0;
}
