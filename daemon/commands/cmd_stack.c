#include <limits.h>

#include "base/log.h"
#include "base/loop.h"
#include "commands/options.h"
#include "present/terminal.h"
#include "profile/subject.h"
#include "profile/thread_stacks.h"
#include "unwind/thread_list.h"

static const char help[] =
    "Usage: kstacks stack [OPTIONS] [-p] PID\n"
    "\n"
    "Prints the user stack of every thread of a process, without stopping it. It works on tasks in D.\n"
    "\n"
    "Options:\n"
    "  -p, --pid PID         the process\n"
    "  -i, --tid TID         this thread only, with file and line\n"
    "  -q, --lines N         file and line for the N innermost frames\n"
    "  -f, --no-guessing     stop where the unwind tables end\n"
    "  -n, --thread-names    show the name of each thread\n"
    "  -b, --base-names      leave out the directories of files\n"
    "  -s, --single-line     one line a thread: TID  leaf:caller:root\n"
    "      --group           merge equal stacks, the largest group first\n"
    "      --kernel          show the kernel's frames too\n"
    "      --engine ENGINE   auto, bpf or proc\n"
    "  -h, --help            this text\n"
    "\n"
    "Examples:\n"
    "  sudo kstacks stack 4242\n"
    "  sudo kstacks stack --group --kernel -b -p \"$(pidof mysqld)\"\n";

typedef struct StackOptions {
    pid_t pid, tid;
    EngineKind engine;
    UnwindOptions unwind;
    bool lines_given;
    StackStyle style;
} StackOptions;

static int take_lines(const OptionUse *use) {
    StackOptions *options = use->option->target;
    uint64_t lines;
    if (parse_u64(use->value, &lines) < 0)
        return option_refuse(use);
    options->unwind.source_lines = MIN(lines, UINT_MAX);
    options->lines_given = true;
    return GO_ON;
}

static int parse_options(int argc, char **argv, StackOptions *options) {
    const Option table[] = {
        {"pid", 'p', required_argument, option_pid, .target = &options->pid, .complaint = "'%s' is not a process id"},
        {"tid", 'i', required_argument, option_pid, .target = &options->tid, .complaint = "'%s' is not a thread id"},
        {"lines", 'q', required_argument, take_lines, .target = options, .complaint = "'%s' is not a number of frames"},
        {"no-guessing", 'f', no_argument, option_flag, .target = &options->unwind.no_guessing},
        {"thread-names", 'n', no_argument, option_flag, .target = &options->style.thread_names},
        {"base-names", 'b', no_argument, option_flag, .target = &options->style.base_names},
        {"single-line", 's', no_argument, option_flag, .target = &options->style.single_line},
        {"group", 0, no_argument, option_flag, .target = &options->style.grouped},
        {"kernel", 0, no_argument, option_flag, .target = &options->style.kernel},
        {"engine", 0, required_argument, option_engine, .target = &options->engine},
    };
    /* The users of quickstack write "-i=TID". */
    CommandSyntax syntax = {help, table, ELEMENTS(table), .equals_after_letter = true};
    Operands operands;
    int status = options_parse(&syntax, argc, argv, &operands);
    if (status != GO_ON)
        return status;
    if (options->tid && !options->lines_given)
        options->unwind.source_lines = UINT_MAX;
    return operands_take_pid(argv[0], operands, &options->pid, options->tid);
}

static void on_unwound(Task *task, void *userdata) {
    (void)task;
    --*(unsigned *)userdata;
}

/* An engine takes longer to start than all the rest, so it is used only where a bare list of threads will not do. */
static int list_threads(Subject *subject, const StackOptions *options, TaskList *all) {
    bool bare = !options->style.kernel && !options->style.thread_names && thread_list_read(subject->pid, all) == 0;
    EngineKind engine = options->engine;
    if (bare && engine != ENGINE_PROC && thread_list_add_frame_pointers(subject->pid, all) == 0)
        engine = ENGINE_PROC;
    UnwindOptions unwind = options->unwind;
    unwind.no_kernel_stacks = !options->style.kernel;
    int r = subject_open(subject, engine, unwind);
    if (r < 0 || (bare && engine_kind(subject->session.engine) == ENGINE_PROC))
        return r;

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

/* Why there is nothing to show, or NULL. */
static const char *total_failure(const TaskList *threads, const StackStyle *style) {
    FOREACH(task, threads->items, threads->count)
        if ((*task)->user_stack || (style->kernel && (*task)->kernel_stack))
            return NULL;
    return threads->count > 0 ? threads->items[0]->missing[FIELD_USER_STACK].reason : pool_strerror(-ESRCH);
}

int command_stack(int argc, char **argv) {
    StackOptions options = {0};
    int status = parse_options(argc, argv, &options);
    if (status != GO_ON)
        return status;

    AUTO(task_list_done) TaskList threads = {0};
    if (take_stacks(&options, &threads) < 0)
        return EXIT_FAILURE;
    const char *failure = total_failure(&threads, &options.style);
    if (failure) {
        log_error("no stack of %d: %s", options.tid ?: options.pid, failure);
        return EXIT_FAILURE;
    }

    AUTO(buffer_done) Buffer text = {0};
    AUTO(strings_done) Strings notes = {0};
    present_thread_stacks(&threads, &options.style, &text, &notes);
    int r = terminal_print(&text, false);
    FOREACH(note, notes.items, notes.count)
        log_notice("%s", *note);
    if (r < 0)
        log_error_errno(r, "cannot write the stacks");
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
