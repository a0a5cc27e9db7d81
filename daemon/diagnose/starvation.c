#include "diagnose/starvation.h"

#include <uthash.h>

#include "diagnose/progress.h"

/* Shares of its time that a task must lose. A build with a few jobs for each CPU slows only itself, and means to. */
#define LOST_UNDER_QUOTA 0.25
#define LOST_TO_OTHERS 0.6
#define LOST_TO_ITS_OWN 0.85
/* Of the time, for which a cgroup must be throttled. */
#define THROTTLED_SHARE 0.1
#define SHORTEST_THROTTLE_SPAN_US (150 * MSEC)
#define MAX_HELD_CGROUPS 256
#define MAX_SUSPECTS 512

typedef struct RunSpan {
    usec_t start_mono, length_us, lost_us, cpu_us;
} RunSpan;

typedef struct Runner {
    ThreadId thread;
    usec_t seen_mono, cpu_us;
    SchedState sched;
    SchedState kernel_sched; /* as it was when it was last seen to have left the kernel */
    usec_t kernel_cpu_us;
    RunSpan present, last, before_last;

    bool has_clue;
    uint64_t owner;
    char *limit;

    usec_t since_mono; /* 0 unless it is starved */
    usec_t untold_us;
    UT_hash_handle hh;
} Runner;

typedef struct HeldCgroup {
    char *name;
    usec_t read_mono, throttled_us;
    usec_t since_mono; /* 0 unless it is being throttled */
} HeldCgroup;

static void forget(Starvation *starvation, Runner *runner) {
    HASH_DEL(starvation->runners, runner); /* NOLINT(clang-analyzer-core.NullDereference): it is in the table */
    free(runner->limit);
    free(runner);
}

void starvation_done(Starvation *starvation) {
    while (starvation->runners)
        forget(starvation, starvation->runners);
    FOREACH(cgroup, starvation->cgroups, starvation->cgroup_count)
        free(cgroup->name);
    free(starvation->cgroups);
}

static Runner *find_runner(const Starvation *starvation, pid_t tid) {
    Runner *runner;
    HASH_FIND_INT(starvation->runners, &tid, runner);
    return runner;
}

static HeldCgroup *find_cgroup(const Starvation *starvation, const char *name) {
    FOREACH(cgroup, starvation->cgroups, starvation->cgroup_count)
        if (streq(cgroup->name, name))
            return cgroup;
    return NULL;
}

static double lost_share(const RunSpan *span) {
    return span->length_us ? (double)span->lost_us / (double)span->length_us : 0;
}

/* The kernel adds to the time in the queue only when a task gets a CPU. One that has not slept spent all its time
 * in the queue or on a CPU, so for that the proportion is enough. */
static usec_t time_lost(const Runner *runner, const Task *task, usec_t elapsed_us) {
    usec_t cpu_us = usec_between(runner->cpu_us, task->cpu_us);
    usec_t queued_us = usec_between(runner->sched.queued_us, task->sched.queued_us);
    if (task->sched.switches != runner->sched.switches)
        return MIN(queued_us, usec_between(cpu_us, elapsed_us));
    return queued_us + cpu_us > 0 ? (usec_t)((double)elapsed_us * (double)queued_us / (double)(queued_us + cpu_us))
                                  : elapsed_us;
}

static Runner *follow(Starvation *starvation, const Task *task, usec_t now_mono) {
    Runner *runner = find_runner(starvation, task->tid);
    if (runner && runner->sched.birth != task->sched.birth)
        forget(starvation, TAKE_PTR(runner));
    if (!runner) {
        runner = NEW(Runner);
        *runner = (Runner){.thread = task_thread_id(task), .present.start_mono = now_mono};
        HASH_ADD_INT(starvation->runners, thread.tid, runner);
    } else {
        usec_t lost_us = time_lost(runner, task, now_mono - runner->seen_mono);
        runner->present.length_us = now_mono - runner->present.start_mono;
        runner->present.lost_us += lost_us;
        runner->present.cpu_us += usec_between(runner->cpu_us, task->cpu_us);
        runner->untold_us += lost_us;
    }
    if (runner->present.length_us >= starvation->span_us) {
        runner->before_last = starvation->one_shot ? runner->present : runner->last;
        runner->last = TAKE_VALUE(runner->present, ((RunSpan){.start_mono = now_mono}));
    }
    if (!runner->seen_mono || !stayed_in_kernel(&runner->kernel_sched, task)) {
        runner->kernel_sched = task->sched;
        runner->kernel_cpu_us = task->cpu_us;
    }
    runner->seen_mono = now_mono;
    runner->cpu_us = task->cpu_us;
    runner->sched = task->sched;
    return runner;
}

static bool is_outweighed_by_others(const Starvation *starvation, const Runner *runner) {
    usec_t own_us = 0, others_us = 0;
    for (const Runner *other = starvation->runners; other; other = other->hh.next)
        if (other->has_clue)
            *(other->owner == runner->owner ? &own_us : &others_us) += other->last.cpu_us;
    return others_us > own_us;
}

/* A task that is new in a cgroup which has long been held back needs no spans of its own. */
static bool is_held_by_quota(const Starvation *starvation, const Runner *runner, usec_t now_mono) {
    const HeldCgroup *cgroup = find_cgroup(starvation, runner->limit);
    usec_t enough_us = starvation->one_shot ? 0 : 2 * starvation->span_us;
    return cgroup && cgroup->since_mono && now_mono >= cgroup->since_mono + enough_us &&
           lost_share(runner->last.length_us ? &runner->last : &runner->present) >= LOST_UNDER_QUOTA;
}

static bool is_crowded_out(const Starvation *starvation, const Runner *runner) {
    const HeldCgroup *cgroup = find_cgroup(starvation, runner->limit);
    double share = MIN(lost_share(&runner->last), lost_share(&runner->before_last));
    if (!runner->has_clue || (cgroup && cgroup->since_mono) || share < LOST_TO_OTHERS)
        return false;
    return share >= LOST_TO_ITS_OWN || runner->since_mono || is_outweighed_by_others(starvation, runner);
}

static void begin_starving(const Starvation *starvation, Runner *runner) {
    const RunSpan *spans[] = {&runner->present, &runner->last, starvation->one_shot ? NULL : &runner->before_last};
    runner->untold_us = 0;
    FOREACH(span, spans, ELEMENTS(spans))
        if (*span && (*span)->start_mono) {
            runner->since_mono = (*span)->start_mono;
            runner->untold_us += (*span)->lost_us;
        }
}

static void judge(const Starvation *starvation, Runner *runner, Task *task, const Sample *sample) {
    bool by_quota = is_held_by_quota(starvation, runner, sample->time_mono);
    /* A spin inside the kernel is the worse news. */
    bool may_spin = !starvation->one_shot && task->cpu_us >= runner->kernel_cpu_us + SPIN_CPU_US;
    if (may_spin || !(by_quota || is_crowded_out(starvation, runner))) {
        runner->since_mono = 0;
        return;
    }
    if (!runner->since_mono)
        begin_starving(starvation, runner);
    task->cause = CAUSE_CPU_WAIT;
    task->since = sample->time - (sample->time_mono - runner->since_mono);
    task->waited_us = starvation->one_shot ? runner->untold_us : TAKE_VALUE(runner->untold_us, 0);
    string_replace(&task->cpu_limit, by_quota ? runner->limit : NULL);
}

static bool is_followed(const Task *task) {
    return task->state == 'R' && !task->kernel_thread && !task_lacks(task, FIELD_TIMES) && !task->sched.stack_unread;
}

static void forget_the_old(Starvation *starvation, usec_t now_mono) {
    Runner *runner, *following;
    HASH_ITER(hh, starvation->runners, runner, following)
        if (now_mono > runner->seen_mono + 2 * starvation->span_us)
            forget(starvation, runner);
    for (size_t i = starvation->cgroup_count; i-- > 0;)
        if (now_mono > starvation->cgroups[i].read_mono + 4 * starvation->span_us) {
            free(starvation->cgroups[i].name);
            starvation->cgroups[i] = starvation->cgroups[--starvation->cgroup_count];
        }
}

void starvation_mark(Starvation *starvation, const Sample *sample) {
    FOREACH(task, sample->tasks.items, sample->tasks.count)
        if (is_followed(*task))
            follow(starvation, *task, sample->time_mono);
    FOREACH(task, sample->tasks.items, sample->tasks.count)
        if (is_followed(*task))
            judge(starvation, find_runner(starvation, (*task)->tid), *task, sample);
    forget_the_old(starvation, sample->time_mono);
}

ThreadSet starvation_suspects(const Starvation *starvation) {
    bool is_needed = starvation->one_shot || starvation_has_held_cgroup(starvation);
    usec_t latest_mono = 0;
    for (const Runner *runner = starvation->runners; runner; runner = runner->hh.next) {
        is_needed |= MAX(lost_share(&runner->present), lost_share(&runner->last)) >= LOST_UNDER_QUOTA;
        latest_mono = MAX(latest_mono, runner->seen_mono);
    }
    ThreadSet threads = {0};
    for (int has_clue = false; is_needed && has_clue <= true; has_clue++)
        for (const Runner *runner = starvation->runners; runner; runner = runner->hh.next)
            if (runner->has_clue == has_clue && (!has_clue || runner->limit || runner->seen_mono == latest_mono) &&
                threads.count < MAX_SUSPECTS)
                thread_set_add(&threads, runner->thread);
    return threads;
}

void starvation_take_clue(Starvation *starvation, const StarvationClue *clue) {
    Runner *runner = find_runner(starvation, clue->tid);
    if (!runner)
        return;
    runner->has_clue = true;
    runner->owner = clue->owner;
    string_replace(&runner->limit, *clue->limit ? clue->limit : NULL);

    HeldCgroup *cgroup = find_cgroup(starvation, runner->limit);
    if (!cgroup && runner->limit && starvation->cgroup_count < MAX_HELD_CGROUPS)
        *ARRAY_PUSH(starvation->cgroups, starvation->cgroup_count) =
            (HeldCgroup){xstrdup(clue->limit), clue->time_mono, clue->throttled_us, 0};
    usec_t span_us = cgroup ? usec_between(cgroup->read_mono, clue->time_mono) : 0;
    if (span_us <
        (starvation->one_shot ? SHORTEST_THROTTLE_SPAN_US : MAX(SHORTEST_THROTTLE_SPAN_US, starvation->span_us / 2)))
        return;
    bool is_held = (double)usec_between(cgroup->throttled_us, clue->throttled_us) >= THROTTLED_SHARE * (double)span_us;
    cgroup->since_mono = is_held ? cgroup->since_mono ?: cgroup->read_mono : 0;
    cgroup->read_mono = clue->time_mono;
    cgroup->throttled_us = clue->throttled_us;
}

bool starvation_has_held_cgroup(const Starvation *starvation) {
    FOREACH(cgroup, starvation->cgroups, starvation->cgroup_count)
        if (cgroup->since_mono)
            return true;
    return false;
}

usec_t starvation_watch_ends(const Starvation *starvation, const ThreadSet *among) {
    usec_t end_mono = 0;
    for (const Runner *runner = starvation->runners; runner; runner = runner->hh.next)
        if (!runner->last.length_us && (!among || thread_set_has(among, runner->thread.tid)))
            end_mono = MAX(end_mono, runner->present.start_mono + starvation->span_us);
    return end_mono;
}
