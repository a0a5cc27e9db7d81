#include "scan/task_clock.h"

#include <fcntl.h>
#include <sched.h>

#include "base/file.h"
#include "host/proc_parse.h"

#define FRESH_US (5 * SEC)
/* A sleep is given only if its CPU's task clock is expected to have lost no more than either of these over it. */
#define MAX_ERROR_US (100 * MSEC)
#define MAX_LOST_SHARE 0.02

typedef struct ClockProbe {
    usec_t mono, task_clock; /* one moment on both clocks; 0 if the measurement failed */
    double lost_share;
} ClockProbe;

typedef struct CpuClock {
    TaskClocks *clocks;
    ClockProbe last;
    usec_t asked_mono;
} CpuClock;

struct TaskClocks {
    Pool *probes;
    void (*on_measured)(void *userdata);
    void *userdata;
    unsigned pending;
    CpuClock *cpus[CPU_SETSIZE];
};

static int measure_here(ClockProbe *measurement, Buffer *text) {
    /* Asking for its CPU time makes the kernel bring the caller's se.exec_start up to date. */
    usec_t before = clock_now(CLOCK_MONOTONIC);
    clock_now(CLOCK_THREAD_CPUTIME_ID);
    int r = read_file_at(AT_FDCWD, "/proc/self/sched", 4096, text);
    measurement->mono = clock_now(CLOCK_MONOTONIC);
    if (r >= 0 && measurement->mono - before > MAX_ERROR_US / 2)
        r = -ETIME;
    return r < 0 ? r : proc_parse_last_ran(buffer_string(text), &measurement->task_clock);
}

static int run_measure(Job *job) {
    unsigned cpu = cursor_u64(&job->request);
    cpu_set_t allowed, one;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
        return -errno;
    /* Keep off the CPUs that are set aside for something else. */
    if (!CPU_ISSET(cpu, &allowed))
        return -EXDEV;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    if (sched_setaffinity(0, sizeof(one), &one) < 0)
        return -errno;

    AUTO(buffer_done) Buffer text = {0};
    ClockProbe measurement;
    int r = measure_here(&measurement, &text);
    sched_setaffinity(0, sizeof(allowed), &allowed);
    if (r >= 0)
        r = read_file_at(AT_FDCWD, "/proc/stat", (size_t)256 * 1024, &text);
    if (r >= 0)
        r = proc_parse_lost_share(buffer_string(&text), cpu, &measurement.lost_share);
    if (r < 0)
        return r;
    buffer_append(&job->reply, &measurement, sizeof(measurement));
    return 0;
}

/* A task that spins in the kernel may never let the helper have its CPU. */
static const JobKind measure_job = {.run = run_measure, .timeout_us = 100 * MSEC};

static void on_measurement(int result, Cursor *reply, void *userdata) {
    CpuClock *clock = userdata;
    TaskClocks *clocks = clock->clocks;
    cursor_copy(reply, &clock->last, sizeof(clock->last));
    clocks->pending--;
    if (result != -ECANCELED)
        clocks->on_measured(clocks->userdata);
}

TaskClocks *task_clocks_new(Pool *probes, void (*on_measured)(void *userdata), void *userdata) {
    TaskClocks *clocks = NEW(TaskClocks);
    clocks->probes = probes;
    clocks->on_measured = on_measured;
    clocks->userdata = userdata;
    return clocks;
}

void task_clocks_free(TaskClocks *clocks) {
    FOREACH(clock, clocks->cpus, CPU_SETSIZE)
        free(*clock);
    free(clocks);
}

void task_clocks_prepare(TaskClocks *clocks, unsigned cpu) {
    if (cpu >= CPU_SETSIZE)
        return;
    if (!clocks->cpus[cpu])
        clocks->cpus[cpu] = NEW(CpuClock);
    CpuClock *clock = clocks->cpus[cpu];
    usec_t now = clock_now(CLOCK_MONOTONIC);
    if (clock->asked_mono && now < clock->asked_mono + FRESH_US)
        return;

    *clock = (CpuClock){.clocks = clocks, .asked_mono = now};
    AUTO(buffer_done) Buffer request = {0};
    buffer_pack_u64(&request, cpu);
    clocks->pending++;
    pool_submit(clocks->probes, &(JobOrder){.kind = &measure_job,
                                            .target = cpu + 1,
                                            .request = &request,
                                            .on_reply = on_measurement,
                                            .userdata = clock});
}

bool task_clocks_busy(const TaskClocks *clocks) {
    return clocks->pending > 0;
}

usec_t task_clocks_to_mono(const TaskClocks *clocks, unsigned cpu, usec_t moment, usec_t least_mono) {
    const ClockProbe *last = cpu < CPU_SETSIZE && clocks->cpus[cpu] ? &clocks->cpus[cpu]->last : NULL;
    if (!last || !last->mono || moment > last->task_clock + 2 * FRESH_US)
        return 0;
    usec_t span_us = MAX(moment, last->task_clock) - MIN(moment, last->task_clock);
    if (last->lost_share > MAX_LOST_SHARE && (double)span_us * last->lost_share > MAX_ERROR_US)
        return 0;
    usec_t mono = usec_between(last->task_clock, last->mono + moment);
    return mono + MAX_ERROR_US < least_mono ? 0 : mono;
}
