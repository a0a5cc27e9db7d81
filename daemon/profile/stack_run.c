#include "profile/stack_run.h"

#include "base/log.h"
#include "base/loop.h"
#include "profile/subject.h"
#include "unwind/thread_list.h"

static void on_unwound(Task *task, void *userdata) {
    (void)task;
    --*(unsigned *)userdata;
}

/* Loading the BPF engine and scanning take longer than all the rest of the run. Unless kernel stacks or thread names
 * are wanted, a list of the threads and their frame pointers is enough, and both steps are skipped. */
static int list_threads(Subject *subject, const StackOptions *options, TaskList *all) {
    bool needs_scan = options->style.kernel || options->style.thread_names;
    bool listed = !needs_scan && thread_list_read(subject->pid, all) == 0;
    EngineKind engine = options->engine;
    if (listed && engine != ENGINE_PROC && thread_list_add_frame_pointers(subject->pid, all) == 0)
        engine = ENGINE_PROC;
    UnwindOptions unwind = options->unwind;
    unwind.no_kernel_stacks = !options->style.kernel;
    int r = subject_open(subject, engine, unwind);
    if (r < 0)
        return r;
    /* A scan by the /proc engine would add nothing to the list. One by the BPF engine adds the frame pointers. */
    if (listed && engine_kind(subject->session.engine) == ENGINE_PROC)
        return 0;

    Sample sample = {0};
    ScanOptions scan = subject_scan_options(subject);
    r = session_scan(&subject->session, &scan, &sample);
    task_list_done(all);
    *all = sample.tasks;
    return r;
}

static int take_stacks(const StackOptions *options, TaskList *threads) {
    unsigned pending = 0;
    AUTO(subject_close) Subject subject = {0};
    AUTO(task_list_done) TaskList all = {0};
    int r = subject_find(&subject, options->pid, options->tid);
    if (r < 0 || (r = list_threads(&subject, options, &all)) < 0)
        return r;

    FOREACH(task, all.items, all.count)
        if (subject_includes(&subject, *task)) {
            task_list_add(threads, *task);
            pending++;
            unwinder_fetch(subject.unwinder, *task, false, on_unwound, &pending);
        }
    r = loop_wait(subject.session.event, &pending, USEC_NEVER);
    return r < 0 ? log_error_errno(r, "cannot wait for the stacks") : 0;
}

/* Returns the reason why no thread has a stack to show, or NULL if one has. */
static const char *total_failure(const TaskList *threads, const StackStyle *style) {
    FOREACH(task, threads->items, threads->count)
        if ((*task)->user_stack || (style->kernel && (*task)->kernel_stack))
            return NULL;
    return threads->count > 0 ? task_missing(threads->items[0], FIELD_USER_STACK).reason : pool_strerror(-ESRCH);
}

int stack_run(const StackOptions *options, TaskList *threads) {
    int r = take_stacks(options, threads);
    if (r < 0)
        return r;
    const char *failure = total_failure(threads, &options->style);
    if (failure) {
        log_error("no stack of %d: %s", options->tid ?: options->pid, failure);
        return -ENODATA;
    }
    return 0;
}
