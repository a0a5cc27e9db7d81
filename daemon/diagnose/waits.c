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
typedef struct TaskHistory {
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
    SchedState kernel_sched;
    bool spinning;

    UT_hash_handle hh;
} TaskHistory;

struct Waits {
    usec_t after_us;
    TaskHistory *history;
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

static TaskHistory *find_history(const Waits *waits, pid_t tid) {
    TaskHistory *history;
    HASH_FIND(hh, waits->history, &tid, sizeof(tid), history);
    return history;
}

static void end_wait(TaskHistory *history) {
    Wait *wait = TAKE_PTR(history->wait);
    if (wait) {
        wait->ended = true;
        wait->present = wait->stack_is_coming = false;
    }
}

static void forget(Waits *waits, TaskHistory *history) {
    end_wait(history);
    HASH_DEL(waits->history, history);
    task_unref(history->latest);
    free(history);
}

void waits_free(Waits *waits) {
    while (waits->history)
        forget(waits, waits->history);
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
        .switches = task->sched.switches,
        .began_mono = usec_between(task->waited_us, waits->time_mono),
        .exact = task->since_exact,
    };
    string_copy(known.incident_id, sizeof(known.incident_id), wait->incident_id);
    return known;
}

static void set_onset(const Waits *waits, TaskHistory *history, usec_t began_mono, bool exact) {
    Task *task = history->wait->task;
    history->began_mono = MIN(began_mono, waits->time_mono);
    task->waited_us = waits->time_mono - history->began_mono;
    task->since = usec_between(task->waited_us, waits->time);
    task->since_exact = exact;
}

static void begin_wait(Waits *waits, TaskHistory *history, Task *task, WaitRole role) {
    end_wait(history);

    Wait *wait = history->wait = NEW(Wait);
    *wait = (Wait){.task = task_ref(task), .role = role, .seen_mono = waits->time_mono};
    DL_APPEND(waits->list, wait);
    task->wait_id = ++waits->last_wait_id;
}

/* Brings the wait's task up to date, and keeps what an earlier sample could read and this one could not. */
static void refresh(Task *task, const Task *fresh, bool with_stack) {
    static const Field engine_fields[] = {FIELD_COMM, FIELD_TIMES, FIELD_SYSCALL};
    FOREACH(field, engine_fields, ELEMENTS(engine_fields))
        if (!task_lacks(fresh, *field) || task_lacks(task, *field))
            task_copy_field(task, fresh, *field);
    task->ppid = fresh->ppid;
    task->state = fresh->state;
    task->stalled = fresh->stalled;
    task->sched = fresh->sched;
    if (!with_stack)
        return;

    task_copy_field(task, fresh, FIELD_BLOCKED_BY);
    if (!fresh->kernel_stack && task->kernel_stack)
        return;
    task_copy_field(task, fresh, FIELD_KERNEL_STACK);
    stack_unref(task->deciding_frames);
    task->deciding_frames = stack_ref(fresh->deciding_frames);
    task->cause = fresh->cause;
    task->killable = fresh->killable;
}

/* Moves the onset back as far as the kernel or an earlier run can vouch for. */
static void backdate(const Waits *waits, TaskHistory *history, const Task *task) {
    Wait *wait = history->wait;
    if (task->sched.asleep_us && task->sched.switches == history->first_switches && !wait->task->since_exact) {
        usec_t began_mono = usec_between(task->sched.asleep_us, waits->time_mono);
        /* A task that retries may have been at it before, unless the previous sample saw otherwise. */
        bool watched = waits->previous_mono && began_mono >= waits->previous_mono;
        if (began_mono <= history->began_mono)
            set_onset(waits, history, began_mono, watched || !wait_retries(task));
    }

    if (waits->inherited_count == 0 || *wait->incident_id)
        return;
    const KnownWait *known = bsearch(&(KnownWait){.tid = task->tid}, waits->inherited, waits->inherited_count,
                                     sizeof(KnownWait), compare_known);
    if (!known || !known_wait_goes_on(known, task, waits->time_mono))
        return;
    if (known->began_mono < history->began_mono && !wait->task->since_exact)
        set_onset(waits, history, known->began_mono, known->exact);
    string_copy(wait->incident_id, sizeof(wait->incident_id), known->incident_id);
}

static void start_span(const Waits *waits, TaskHistory *history) {
    history->span_mono = waits->time_mono;
    history->span_generation = waits->generation;
    history->span_blocked = history->span_waits = 0;
}

static bool goes_on(const Waits *waits, const TaskHistory *history, const Task *task) {
    return history->latest && wait_goes_on(history->latest, task, task->sched.switches - history->first_switches,
                                           waits->time_mono - history->began_mono);
}

static void set_latest(TaskHistory *history, Task *task) {
    task_ref(task);
    task_unref(history->latest);
    history->latest = task;
}

/* The short waits of a slow task are summed under one wait, until one of them lasts. Returns false then. */
static bool see_slow(const Waits *waits, TaskHistory *history, Task *task, bool same) {
    Task *sum = history->wait->task;
    usec_t unbroken_us = waits->time_mono - history->began_mono;
    sum->waited_us += waits->time_mono - waits->previous_mono;
    if (same && unbroken_us >= waits->after_us) {
        sum->waited_us = usec_between(unbroken_us, sum->waited_us);
        return false;
    }
    set_latest(history, task);
    return true;
}

static void see_blocked(Waits *waits, TaskHistory *history, Task *task) {
    bool same = goes_on(waits, history, task);
    if (!history->span_mono || (!same && history->wait && wait_is_stuck(history->wait, waits->after_us)))
        start_span(waits, history);
    history->span_blocked++;
    history->span_waits += !same;
    history->blocked_mono = waits->time_mono;
    history->blocked_generation = waits->generation;
    history->woken = history->spinning = false;
    history->running_samples = 0;
    if (!same) {
        history->began_mono = waits->time_mono;
        history->first_switches = task->sched.switches;
    }

    bool slow = history->wait && history->wait->slow;
    if (slow && see_slow(waits, history, task, same))
        return;
    if (same && !slow && history->wait)
        refresh(history->wait->task, task, true);
    else
        begin_wait(waits, history, task, ROLE_BLOCKED);

    Task *kept = history->wait->task;
    set_latest(history, kept);
    if (!kept->since)
        set_onset(waits, history, history->began_mono, false);
    kept->waited_us = waits->time_mono - history->began_mono;
    backdate(waits, history, task);
}

static void see_spinning(Waits *waits, TaskHistory *history, Task *task) {

    if (history->wait->role == ROLE_BLOCKED) {
        refresh(history->wait->task, task, false);
        history->wait->task->waited_us = waits->time_mono - history->began_mono;
        return;
    }
    task_copy_field(task, history->wait->task, FIELD_KERNEL_STACK);
    stack_unref(task->deciding_frames);
    task->deciding_frames = stack_new();
    if (task->kernel_stack)
        FOREACH(frame, task->kernel_stack->frames.items, MIN(task->kernel_stack->frames.count, 2))
            stack_add(task->deciding_frames, *frame);
    task->cause = CAUSE_KERNEL_SPIN;
    task->killable = KILLABLE_UNKNOWN;
    begin_wait(waits, history, task, ROLE_BLOCKED);
    set_onset(waits, history, history->kernel_mono, false);
}

/* A task that is neither blocked nor slow. */
static void see_unblocked(Waits *waits, TaskHistory *history, Task *task, bool holds) {
    bool running = task->state == 'R';
    if (running && history->running_samples == 0)
        history->running_mono = waits->time_mono;
    if (!running || history->running_samples == 0 || !stayed_in_kernel(&history->kernel_sched, task)) {
        history->kernel_sched = task->sched;
        history->kernel_mono = waits->time_mono;
        history->kernel_cpu_us = task->cpu_us;
        history->spinning = false;
    }
    history->running_samples = running ? history->running_samples + 1 : 0;
    if (history->spinning && history->wait) {
        see_spinning(waits, history, task);
        return;
    }

    WaitRole role = history->running_samples >= RUNNING_SAMPLES ? ROLE_RUNNING : ROLE_HOLDING;
    if (role == ROLE_HOLDING && !holds) {
        end_wait(history);
        return;
    }
    /* Its stack says where it is, and not what it waits on. */
    task->cause = CAUSE_UNKNOWN;
    stack_unref(TAKE_PTR(task->deciding_frames));
    /* A new name may be a new program. */
    if (history->wait && history->wait->role == role && streq(history->wait->task->comm, task->comm))
        refresh(history->wait->task, task, role == ROLE_HOLDING);
    else
        begin_wait(waits, history, task, role);

    if (role == ROLE_RUNNING) {
        if (!history->wait->task->since)
            set_onset(waits, history, history->running_mono, false);
        history->wait->task->waited_us = waits->time_mono - history->running_mono;
        history->wait->suspect_of_spin = task->cpu_us >= history->kernel_cpu_us + SPIN_CPU_US;
    }
}

static void leave_wait(const Waits *waits, TaskHistory *history) {
    if (history->wait && wait_is_stuck(history->wait, waits->after_us))
        history->span_mono = 0;
    set_latest(history, NULL);
}

static void see(Waits *waits, Task *task, bool holds) {
    TaskHistory *history = find_history(waits, task->tid);
    if (history && history->birth != task->sched.birth) {
        forget(waits, history);
        history = NULL;
    }
    if (!history) {
        history = NEW(TaskHistory);
        *history = (TaskHistory){.tid = task->tid, .birth = task->sched.birth};
        HASH_ADD(hh, waits->history, tid, sizeof(pid_t), history);
    }
    history->generation = waits->generation;

    bool slow = history->wait && history->wait->slow;
    if (task_is_blocked(task)) {
        see_blocked(waits, history, task);
    } else if (task->state == 'R' && !history->woken && goes_on(waits, history, task)) {
        history->woken = true;
    } else {
        leave_wait(waits, history);
        if (!slow)
            see_unblocked(waits, history, task, holds);
    }

    Wait *wait = history->wait;
    if (!wait)
        return;
    wait->present = !slow || task_is_blocked(task);
    if (wait->present)
        wait->last_seen = waits->time;
    wait->stack_is_coming = wait->role == ROLE_BLOCKED && !slow &&
                            waits->time_mono < wait->seen_mono + STACK_PATIENCE_US && wait->task->sched.stack_unread &&
                            !wait->task->kernel_stack;
}

static void judge_span(const Waits *waits, TaskHistory *history) {
    if (!history->span_mono)
        return;
    Wait *wait = history->wait;
    uint64_t samples = waits->generation - history->span_generation + 1;
    bool over = waits->time_mono - history->span_mono >= waits->after_us && samples >= SLOW_SAMPLES;
    bool mostly = history->span_blocked * UINT64_C(2) > samples;
    bool left = waits->time_mono - history->blocked_mono > waits->after_us / 2 &&
                waits->generation - history->blocked_generation >= SLOW_SAMPLES;

    if (left || (over && !mostly)) {
        history->span_mono = 0;
        if (wait && wait->slow) {
            end_wait(history);
            set_latest(history, NULL);
        }
    } else if (over && wait && wait->role == ROLE_BLOCKED) {
        /* The slow wait stands for the whole span, but its sum starts now: the earlier waits have their own. */
        if (!wait->slow && history->span_waits >= SLOW_WAITS && !wait_is_stuck(wait, waits->after_us)) {
            wait->slow = wait->task->summed = true;
            wait->task->since = MIN(wait->task->since, waits->time - (waits->time_mono - history->span_mono));
            wait->task->since_exact = false;
        }
        if (wait->slow && wait->present && history->latest && history->latest->kernel_stack &&
            stack_hash(history->latest->kernel_stack) != stack_hash(wait->task->kernel_stack)) {
            refresh(wait->task, history->latest, true);
            wait->moved = true;
        }
        start_span(waits, history);
        history->span_blocked = history->span_waits = wait->present;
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
        if ((*task)->blocked_by.tid)
            holders[holder_count++] = (*task)->blocked_by.tid;
    qsort(holders, holder_count, sizeof(pid_t), compare_pids);
    FOREACH(task, sample->tasks.items, sample->tasks.count)
        see(waits, *task, bsearch(&(*task)->tid, holders, holder_count, sizeof(pid_t), compare_pids));

    TaskHistory *history, *following;
    HASH_ITER(hh, waits->history, history, following) {
        if (history->generation != waits->generation) {
            leave_wait(waits, history);
            history->running_samples = 0;
            if (history->wait && history->wait->slow)
                history->wait->present = false;
            else
                end_wait(history);
        }
        judge_span(waits, history);
        if (!history->wait && !history->span_mono && history->running_samples == 0)
            forget(waits, history);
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
    TaskHistory *history = find_history(waits, wait->task->tid);
    if (history && history->wait == wait && wait->suspect_of_spin)
        history->spinning = true;
}
