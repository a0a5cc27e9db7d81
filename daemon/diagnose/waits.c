#include "diagnose/waits.h"

#include <uthash.h>
#include <utlist.h>

#define RUNNING_SAMPLES 3 /* in R, before a task is worth writing */
#define SLOW_SAMPLES 3    /* the fewest that can show a task to be slow */
#define SLOW_WAITS 3
#define SPIN_CPU_US (100 * MSEC)     /* inside the kernel, before a task is suspected of spinning */
#define STACK_PATIENCE_US (20 * SEC) /* for a backlog of thousands of stacks */
#define INHERIT_US (10 * SEC)        /* the /proc engine may need several samples to read every stack */

/* What is remembered of one task, across its waits. */
typedef struct Tracked {
    pid_t tid;
    uint64_t birth;
    uint64_t generation; /* of the last sample that had it */
    Wait *wait;

    /* The present unbroken wait. For a slow task that is the latest of many, and `latest` is its task. */
    Task *latest;
    usec_t began_mono;
    uint64_t first_switches;
    bool woken; /* last seen in R, between two tries */

    /* The span of `after` in which it may turn out to be slow. */
    usec_t span_mono, blocked_mono;
    uint64_t span_generation, blocked_generation;
    unsigned span_blocked, span_waits;

    /* Its time in R, and the part of that without a return to user mode. */
    unsigned running_samples;
    usec_t running_mono, kernel_mono, kernel_cpu_us;
    Observation kernel_seen;
    bool spinning;

    UT_hash_handle hh;
} Tracked;

struct Waits {
    usec_t after_us;
    Tracked *tracked;
    Wait *list;
    uint64_t generation, last_wait_id;
    usec_t time, time_mono, previous_mono;
    KnownWait *inherited; /* sorted by tid */
    size_t inherited_count;
    usec_t inherit_until_mono;
};

Waits *waits_new(usec_t after_us) {
    Waits *waits = NEW(Waits);
    waits->after_us = after_us;
    return waits;
}

void waits_configure(Waits *waits, usec_t after_us) {
    waits->after_us = after_us;
}

Wait *waits_first(const Waits *waits) {
    return waits->list;
}

void waits_release(Waits *waits, Wait *wait) {
    DL_DELETE(waits->list, wait);
    task_unref(wait->task);
    free(wait);
}

static Tracked *find_tracked(const Waits *waits, pid_t tid) {
    Tracked *tracked;
    HASH_FIND(hh, waits->tracked, &tid, sizeof(tid), tracked);
    return tracked;
}

static void end_wait(Tracked *tracked) {
    Wait *wait = TAKE_PTR(tracked->wait);
    if (wait) {
        wait->ended = true;
        wait->present = wait->stack_is_coming = false;
    }
}

static void forget(Waits *waits, Tracked *tracked) {
    end_wait(tracked);
    HASH_DEL(waits->tracked, tracked);
    task_unref(tracked->latest);
    free(tracked);
}

void waits_free(Waits *waits) {
    while (waits->tracked)
        forget(waits, waits->tracked);
    while (waits->list)
        waits_release(waits, waits->list);
    free(waits->inherited);
    free(waits);
}

static int compare_known(const void *a, const void *b) {
    return ((const KnownWait *)a)->tid - ((const KnownWait *)b)->tid;
}

void waits_inherit(Waits *waits, const KnownWait *known, size_t count) {
    waits->inherited = xreallocarray(waits->inherited, count, sizeof(*known));
    for (size_t i = 0; i < count; i++)
        waits->inherited[i] = known[i];
    waits->inherited_count = count;
    qsort(waits->inherited, count, sizeof(*known), compare_known);
}

KnownWait waits_describe(const Waits *waits, const Wait *wait) {
    const Task *task = wait->task;
    KnownWait known = {
        .tid = task->tid,
        .started = task->started,
        .cause = task->cause,
        .switches = task->seen.switches,
        .began_mono = usec_between(task->waited_us, waits->time_mono),
        .exact = task->since_exact,
    };
    string_copy(known.incident_id, sizeof(known.incident_id), wait->incident_id);
    return known;
}

static void set_onset(const Waits *waits, Tracked *tracked, usec_t began_mono, bool exact) {
    Task *task = tracked->wait->task;
    tracked->began_mono = MIN(began_mono, waits->time_mono);
    task->waited_us = waits->time_mono - tracked->began_mono;
    task->since = usec_between(task->waited_us, waits->time);
    task->since_exact = exact;
}

static void begin_wait(Waits *waits, Tracked *tracked, Task *task, WaitRole role) {
    end_wait(tracked);

    Wait *wait = tracked->wait = NEW(Wait);
    *wait = (Wait){.task = task_ref(task), .role = role, .seen_mono = waits->time_mono};
    DL_APPEND(waits->list, wait);
    task->wait_id = ++waits->last_wait_id;
}

/* Brings the wait's task up to date, and keeps what an earlier sample could read and this one could not. */
static void refresh(Task *task, const Task *fresh, bool with_stack) {
    static const Field engine_fields[] = {FIELD_COMM, FIELD_TIMES, FIELD_SYSCALL};
    FOREACH(field, engine_fields, ELEMENTS(engine_fields))
        if (!fresh->missing[*field] || task->missing[*field])
            task_copy_field(task, fresh, *field);
    task->ppid = fresh->ppid;
    task->state = fresh->state;
    task->seen = fresh->seen;
    if (!with_stack)
        return;

    task_copy_field(task, fresh, FIELD_BLOCKED_BY);
    if (!fresh->kernel_stack && task->kernel_stack)
        return;
    task_copy_field(task, fresh, FIELD_KERNEL_STACK);
    stack_unref(task->evidence);
    task->evidence = stack_ref(fresh->evidence);
    task->cause = fresh->cause;
    task->killable = fresh->killable;
}

/* Moves the onset back as far as the kernel or an earlier run can vouch for. */
static void backdate(const Waits *waits, Tracked *tracked, const Task *task) {
    Wait *wait = tracked->wait;
    if (task->seen.asleep_us && task->seen.switches == tracked->first_switches && !wait->task->since_exact) {
        usec_t began_mono = usec_between(task->seen.asleep_us, waits->time_mono);
        /* A task that retries may have been at it before, unless the previous sample saw otherwise. */
        bool watched = waits->previous_mono && began_mono >= waits->previous_mono;
        if (began_mono <= tracked->began_mono)
            set_onset(waits, tracked, began_mono, watched || !wait_retries(task));
    }

    if (waits->inherited_count == 0 || *wait->incident_id)
        return;
    const KnownWait *known = bsearch(&(KnownWait){.tid = task->tid}, waits->inherited, waits->inherited_count,
                                     sizeof(KnownWait), compare_known);
    if (!known || !known_wait_goes_on(known, task, waits->time_mono))
        return;
    if (known->began_mono < tracked->began_mono && !wait->task->since_exact)
        set_onset(waits, tracked, known->began_mono, known->exact);
    string_copy(wait->incident_id, sizeof(wait->incident_id), known->incident_id);
}

static void start_span(const Waits *waits, Tracked *tracked) {
    tracked->span_mono = waits->time_mono;
    tracked->span_generation = waits->generation;
    tracked->span_blocked = tracked->span_waits = 0;
}

static bool goes_on(const Waits *waits, const Tracked *tracked, const Task *task) {
    return tracked->latest && wait_goes_on(tracked->latest, task, task->seen.switches - tracked->first_switches,
                                           waits->time_mono - tracked->began_mono);
}

static void set_latest(Tracked *tracked, Task *task) {
    task_ref(task);
    task_unref(tracked->latest);
    tracked->latest = task;
}

/* The short waits of a slow task are summed under one wait, until one of them lasts. Returns false then. */
static bool see_slow(const Waits *waits, Tracked *tracked, Task *task, bool same) {
    Task *sum = tracked->wait->task;
    usec_t unbroken_us = waits->time_mono - tracked->began_mono;
    sum->waited_us += waits->time_mono - waits->previous_mono;
    if (same && unbroken_us >= waits->after_us) {
        sum->waited_us = usec_between(unbroken_us, sum->waited_us);
        return false;
    }
    set_latest(tracked, task);
    return true;
}

static void see_blocked(Waits *waits, Tracked *tracked, Task *task) {
    bool same = goes_on(waits, tracked, task);
    if (!tracked->span_mono || (!same && tracked->wait && wait_is_stuck(tracked->wait, waits->after_us)))
        start_span(waits, tracked);
    tracked->span_blocked++;
    tracked->span_waits += !same;
    tracked->blocked_mono = waits->time_mono;
    tracked->blocked_generation = waits->generation;
    tracked->woken = tracked->spinning = false;
    tracked->running_samples = 0;
    if (!same) {
        tracked->began_mono = waits->time_mono;
        tracked->first_switches = task->seen.switches;
    }

    bool slow = tracked->wait && tracked->wait->slow;
    if (slow && see_slow(waits, tracked, task, same))
        return;
    if (same && !slow && tracked->wait)
        refresh(tracked->wait->task, task, true);
    else
        begin_wait(waits, tracked, task, ROLE_BLOCKED);

    Task *kept = tracked->wait->task;
    set_latest(tracked, kept);
    if (!kept->since)
        set_onset(waits, tracked, tracked->began_mono, false);
    kept->waited_us = waits->time_mono - tracked->began_mono;
    backdate(waits, tracked, task);
}

static void see_spinning(Waits *waits, Tracked *tracked, Task *task) {
    task->seen.waiting = true;
    if (tracked->wait->role == ROLE_BLOCKED) {
        refresh(tracked->wait->task, task, false);
        tracked->wait->task->waited_us = waits->time_mono - tracked->began_mono;
        return;
    }
    task_copy_field(task, tracked->wait->task, FIELD_KERNEL_STACK);
    stack_unref(task->evidence);
    task->evidence = stack_new();
    if (task->kernel_stack)
        FOREACH(frame, task->kernel_stack->frames.items, MIN(task->kernel_stack->frames.count, 2))
            stack_add(task->evidence, *frame);
    task->cause = CAUSE_KERNEL_SPIN;
    task->killable = KILLABLE_UNKNOWN;
    begin_wait(waits, tracked, task, ROLE_BLOCKED);
    set_onset(waits, tracked, tracked->kernel_mono, false);
}

/* A task that is neither blocked nor slow. */
static void see_unblocked(Waits *waits, Tracked *tracked, Task *task, bool holds) {
    bool running = task->state == 'R';
    if (running && tracked->running_samples == 0)
        tracked->running_mono = waits->time_mono;
    if (!running || tracked->running_samples == 0 || !stayed_in_kernel(&tracked->kernel_seen, task)) {
        tracked->kernel_seen = task->seen;
        tracked->kernel_mono = waits->time_mono;
        tracked->kernel_cpu_us = task->cpu_us;
        tracked->spinning = false;
    }
    tracked->running_samples = running ? tracked->running_samples + 1 : 0;
    if (tracked->spinning && tracked->wait) {
        see_spinning(waits, tracked, task);
        return;
    }

    WaitRole role = tracked->running_samples >= RUNNING_SAMPLES ? ROLE_RUNNING : ROLE_HOLDING;
    if (role == ROLE_HOLDING && !holds) {
        end_wait(tracked);
        return;
    }
    /* Its stack says where it is, and not what it waits on. */
    task->cause = CAUSE_UNKNOWN;
    stack_unref(TAKE_PTR(task->evidence));
    /* A new name may be a new program. */
    if (tracked->wait && tracked->wait->role == role && streq(tracked->wait->task->comm, task->comm))
        refresh(tracked->wait->task, task, role == ROLE_HOLDING);
    else
        begin_wait(waits, tracked, task, role);

    if (role == ROLE_RUNNING) {
        if (!tracked->wait->task->since)
            set_onset(waits, tracked, tracked->running_mono, false);
        tracked->wait->task->waited_us = waits->time_mono - tracked->running_mono;
        tracked->wait->suspect_of_spin = task->cpu_us >= tracked->kernel_cpu_us + SPIN_CPU_US;
    }
}

static void leave_wait(const Waits *waits, Tracked *tracked) {
    if (tracked->wait && wait_is_stuck(tracked->wait, waits->after_us))
        tracked->span_mono = 0;
    set_latest(tracked, NULL);
}

static void see(Waits *waits, Task *task, bool holds) {
    Tracked *tracked = find_tracked(waits, task->tid);
    if (tracked && tracked->birth != task->seen.birth) {
        forget(waits, tracked);
        tracked = NULL;
    }
    if (!tracked) {
        tracked = NEW(Tracked);
        *tracked = (Tracked){.tid = task->tid, .birth = task->seen.birth};
        HASH_ADD(hh, waits->tracked, tid, sizeof(pid_t), tracked);
    }
    tracked->generation = waits->generation;

    bool slow = tracked->wait && tracked->wait->slow;
    if (task->seen.waiting) {
        see_blocked(waits, tracked, task);
    } else if (task->state == 'R' && !tracked->woken && goes_on(waits, tracked, task)) {
        tracked->woken = true;
    } else {
        leave_wait(waits, tracked);
        if (!slow)
            see_unblocked(waits, tracked, task, holds);
    }

    Wait *wait = tracked->wait;
    if (!wait)
        return;
    wait->present = !slow || task->seen.waiting;
    if (wait->present)
        wait->last_seen = waits->time;
    wait->stack_is_coming = wait->role == ROLE_BLOCKED && !slow &&
                            waits->time_mono < wait->seen_mono + STACK_PATIENCE_US && wait->task->seen.stack_unread &&
                            !wait->task->kernel_stack;
}

static void judge_span(const Waits *waits, Tracked *tracked) {
    if (!tracked->span_mono)
        return;
    Wait *wait = tracked->wait;
    uint64_t samples = waits->generation - tracked->span_generation + 1;
    bool over = waits->time_mono - tracked->span_mono >= waits->after_us && samples >= SLOW_SAMPLES;
    bool mostly = tracked->span_blocked * UINT64_C(2) > samples;
    bool left = waits->time_mono - tracked->blocked_mono > waits->after_us / 2 &&
                waits->generation - tracked->blocked_generation >= SLOW_SAMPLES;

    if (left || (over && !mostly)) {
        tracked->span_mono = 0;
        if (wait && wait->slow) {
            end_wait(tracked);
            set_latest(tracked, NULL);
        }
    } else if (over && wait && wait->role == ROLE_BLOCKED) {
        /* The slow wait stands for the whole span, but its sum starts now: the earlier waits have their own. */
        if (!wait->slow && tracked->span_waits >= SLOW_WAITS && !wait_is_stuck(wait, waits->after_us)) {
            wait->slow = wait->task->summed = true;
            wait->task->since = MIN(wait->task->since, waits->time - (waits->time_mono - tracked->span_mono));
            wait->task->since_exact = false;
        }
        if (wait->slow && wait->present && tracked->latest && tracked->latest->kernel_stack &&
            stack_hash(tracked->latest->kernel_stack) != stack_hash(wait->task->kernel_stack)) {
            refresh(wait->task, tracked->latest, true);
            wait->moved = true;
        }
        start_span(waits, tracked);
        tracked->span_blocked = tracked->span_waits = wait->present;
    }
}

void waits_update(Waits *waits, const Sample *sample) {
    waits->generation++;
    waits->previous_mono = waits->time_mono;
    waits->time = sample->time;
    waits->time_mono = sample->time_mono;
    if (!waits->inherit_until_mono)
        waits->inherit_until_mono = sample->time_mono + INHERIT_US;
    if (sample->time_mono > waits->inherit_until_mono)
        waits->inherited_count = 0;

    AUTO(free) pid_t *holders = xcalloc(sample->tasks.count, sizeof(pid_t));
    size_t holder_count = 0;
    FOREACH(task, sample->tasks.items, sample->tasks.count)
        if ((*task)->blocked_by)
            holders[holder_count++] = (*task)->blocked_by;
    qsort(holders, holder_count, sizeof(pid_t), compare_pids);
    FOREACH(task, sample->tasks.items, sample->tasks.count)
        see(waits, *task, bsearch(&(*task)->tid, holders, holder_count, sizeof(pid_t), compare_pids));

    Tracked *tracked, *following;
    HASH_ITER(hh, waits->tracked, tracked, following) {
        if (tracked->generation != waits->generation) {
            leave_wait(waits, tracked);
            tracked->running_samples = 0;
            if (tracked->wait && tracked->wait->slow)
                tracked->wait->present = false;
            else
                end_wait(tracked);
        }
        judge_span(waits, tracked);
        if (!tracked->wait && !tracked->span_mono && tracked->running_samples == 0)
            forget(waits, tracked);
    }
}

void waits_shift_clock(Waits *waits, int64_t step_us) {
    Wait *wait;
    DL_FOREACH(waits->list, wait) {
        if (wait->task->since)
            wait->task->since += step_us;
        wait->last_seen += step_us;
    }
}

void waits_confirm_spin(Waits *waits, const Wait *wait) {
    Tracked *tracked = find_tracked(waits, wait->task->tid);
    if (tracked && tracked->wait == wait && wait->suspect_of_spin)
        tracked->spinning = true;
}
