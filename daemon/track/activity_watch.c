#include "track/activity_watch.h"

#include "diagnose/cpu_tally.h"
#include "host/load_meter.h"

#define TELL_US (30 * SEC)
/* The probes' queue is for the blocked tasks first. */
#define MAX_PENDING 128

struct ActivityWatch {
    Details *details;
    const TrackerEvents *events;
    LoadMeter meter;
    CpuTally *tally;
    unsigned pending;
};

static void read_owner(Task *process, void *userdata);

/* A short-lived process is gone before it is read. It was born in its parent's unit, and only init moves its children.
 */
static void on_owner_read(Task *process, void *userdata) {
    ((ActivityWatch *)userdata)->pending--;
    if (task_missing(process, FIELD_CGROUP).code != MISSING_GONE || process->ppid <= 1)
        return;
    process->pid = process->tid = TAKE_VALUE(process->ppid, 0);
    read_owner(process, userdata);
}

static void read_owner(Task *process, void *userdata) {
    ActivityWatch *watch = userdata;
    if (process->kernel_thread || watch->pending >= MAX_PENDING)
        return;
    watch->pending++;
    details_fetch(watch->details, process, 1U << FIELD_CGROUP, false, on_owner_read, watch);
}

ActivityWatch *activity_watch_new(Details *details, const TrackerEvents *events) {
    ActivityWatch *watch = NEW(ActivityWatch);
    *watch = (ActivityWatch){.details = details, .events = events, .tally = cpu_tally_new(read_owner, watch)};
    load_meter_open(&watch->meter);
    return watch;
}

void activity_watch_free(ActivityWatch *watch) {
    if (!watch)
        return;
    cpu_tally_free(watch->tally);
    load_meter_close(&watch->meter);
    free(watch);
}

void activity_watch_tell(ActivityWatch *watch) {
    AUTO(activity_done) Activity activity = cpu_tally_take(watch->tally);
    if (activity.count > 0 && watch->events->activity)
        watch->events->activity(&activity, watch->events->userdata);
}

HostLoad activity_watch_take_sample(ActivityWatch *watch, const Sample *sample, usec_t period_us) {
    /* Before the sample is added, so that the owners in the last one have had a period to come in. */
    if (cpu_tally_span(watch->tally) >= TELL_US)
        activity_watch_tell(watch);
    cpu_tally_add(watch->tally, sample, period_us, activity_watch_cpus(watch));
    return load_meter_read(&watch->meter);
}

const unsigned *activity_watch_pending(const ActivityWatch *watch) {
    return &watch->pending;
}

unsigned activity_watch_cpus(const ActivityWatch *watch) {
    return load_meter_cpus(&watch->meter);
}
