#include "diagnose/cpu_tally.h"

#include <uthash.h>

#define MAX_THREADS 4096
#define MAX_PROCESSES 1024
#define MAX_PROGRAMS 16

/* The scheduler's counters of a thread when it was last seen in R. */
typedef struct SeenThread {
    pid_t tid;
    uint64_t birth;
    usec_t cpu_us, queued_us;
    bool is_recent;
    UT_hash_handle hh;
} SeenThread;

/* The threads of one name in one process. */
typedef struct ProcessUse {
    uint64_t key;
    pid_t pid;
    CpuUse use;
    UT_hash_handle hh;
} ProcessUse;

struct CpuTally {
    TaskDone met;
    void *userdata;
    SeenThread *threads;
    ProcessUse *processes;
    usec_t start, span_us;
};

CpuTally *cpu_tally_new(TaskDone met, void *userdata) {
    CpuTally *tally = NEW(CpuTally);
    *tally = (CpuTally){.met = met, .userdata = userdata};
    return tally;
}

static void age_threads(CpuTally *tally) {
    SeenThread *thread, *following;
    HASH_ITER(hh, tally->threads, thread, following)
        if (!TAKE_VALUE(thread->is_recent, false)) {
            HASH_DEL(tally->threads, thread); /* NOLINT(clang-analyzer-unix.Malloc): the table outlives its items */
            free(thread);
        }
}

void cpu_tally_free(CpuTally *tally) {
    Activity rest = cpu_tally_take(tally);
    activity_done(&rest);
    age_threads(tally);
    free(tally);
}

/* The part of its time in R for which it had a CPU: since it was last seen, or else in its life. A thread that has got
 * no CPU since then shows no wait either, because the kernel adds that when the wait ends. */
static double running_share(CpuTally *tally, const Task *task) {
    SeenThread *thread, before = {0};
    HASH_FIND(hh, tally->threads, &task->tid, sizeof(pid_t), thread);
    if (thread && thread->birth == task->sched.birth)
        before = *thread;
    if (!thread && HASH_COUNT(tally->threads) < MAX_THREADS) {
        thread = NEW(SeenThread);
        thread->tid = task->tid;
        HASH_ADD(hh, tally->threads, tid, sizeof(pid_t), thread);
    }
    if (thread) {
        thread->birth = task->sched.birth;
        thread->cpu_us = task->cpu_us;
        thread->queued_us = task->sched.queued_us;
        thread->is_recent = true;
    }
    usec_t ran_us = usec_between(before.cpu_us, task->cpu_us);
    usec_t queued_us = usec_between(before.queued_us, task->sched.queued_us);
    if (ran_us + queued_us == 0)
        return before.tid ? 0 : 1;
    return (double)ran_us / (double)(ran_us + queued_us);
}

/* NULL past the bound. */
static CpuUse *use_of(CpuTally *tally, const Task *task) {
    uint64_t key = hash_bytes(hash_u64(HASH_SEED, task->pid), task->comm, task_kind_length(task));
    ProcessUse *process;
    HASH_FIND(hh, tally->processes, &key, sizeof(key), process);
    if (process || HASH_COUNT(tally->processes) >= MAX_PROCESSES)
        return process ? &process->use : NULL;

    process = NEW(ProcessUse);
    *process = (ProcessUse){.key = key, .pid = task->pid, .use.program = task_as_program(task)};
    HASH_ADD(hh, tally->processes, key, sizeof(key), process);
    process->use.program->tid = task->tid;
    process->use.program->ppid = task->ppid;
    tally->met(process->use.program, tally->userdata);
    return &process->use;
}

void cpu_tally_add(CpuTally *tally, const Sample *sample, usec_t period_us, unsigned cpus) {
    tally->start = tally->span_us > 0 ? tally->start : sample->time;
    tally->span_us += period_us;

    const TaskList *tasks = &sample->tasks;
    AUTO(free) double *shares = xcalloc(tasks->count, sizeof(double));
    double total = 0;
    for (size_t i = 0; i < tasks->count; i++)
        if (tasks->items[i]->state == 'R')
            total += shares[i] = running_share(tally, tasks->items[i]);

    /* A kernel may not count the waits, but no more can run than there are CPUs. */
    double scale = total > cpus ? cpus / total : 1;
    for (size_t i = 0; i < tasks->count; i++) {
        CpuUse *use = tasks->items[i]->state == 'R' ? use_of(tally, tasks->items[i]) : NULL;
        if (!use)
            continue;
        usec_t running_us = (usec_t)(shares[i] * scale * (double)period_us);
        use->running_us += running_us;
        use->queued_us += usec_between(running_us, period_us);
    }
}

usec_t cpu_tally_span(const CpuTally *tally) {
    return tally->span_us;
}

static void add_to_program(Activity *activity, const ProcessUse *process) {
    const Task *task = process->use.program;
    CpuUse *use = activity->uses, *end = use + activity->count;
    while (use < end &&
           !(streq(use->program->comm, task->comm) && task_owner_key(use->program) == task_owner_key(task)))
        use++;
    if (use == end) {
        use = ARRAY_PUSH(activity->uses, activity->count);
        use->program = task_as_program(task);
        use->program->pid = process->pid;
    }
    if (use->program->pid != process->pid)
        use->program->pid = 0;
    use->running_us += process->use.running_us;
    use->queued_us += process->use.queued_us;
}

static int busiest_first(const void *a, const void *b) {
    const CpuUse *x = a, *y = b;
    usec_t x_us = x->running_us + x->queued_us, y_us = y->running_us + y->queued_us;
    return (x_us < y_us) - (x_us > y_us);
}

Activity cpu_tally_take(CpuTally *tally) {
    Activity activity = {.start = tally->start, .end = tally->start + TAKE_VALUE(tally->span_us, 0)};
    ProcessUse *process = tally->processes;
    HASH_CLEAR(hh, tally->processes);
    while (process) {
        add_to_program(&activity, process);
        task_unref(process->use.program);
        free(TAKE_VALUE(process, process->hh.next));
    }
    age_threads(tally);

    if (activity.count > 0)
        qsort(activity.uses, activity.count, sizeof(CpuUse), busiest_first);
    while (activity.count > MAX_PROGRAMS)
        task_unref(activity.uses[--activity.count].program);
    return activity;
}
