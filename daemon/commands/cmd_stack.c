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

enum {
    OPTION_GROUP = 256,
    OPTION_KERNEL,
    OPTION_ENGINE,
};

static const struct option long_options[] = {
    {"pid", required_argument, NULL, 'p'},
    {"tid", required_argument, NULL, 'i'},
    {"lines", required_argument, NULL, 'q'},
    {"no-guessing", no_argument, NULL, 'f'},
    {"thread-names", no_argument, NULL, 'n'},
    {"base-names", no_argument, NULL, 'b'},
    {"single-line", no_argument, NULL, 's'},
    {"group", no_argument, NULL, OPTION_GROUP},
    {"kernel", no_argument, NULL, OPTION_KERNEL},
    {"engine", required_argument, NULL, OPTION_ENGINE},
    {"help", no_argument, NULL, 'h'},
    {0},
};

/* Returns what the value has to be if it is wrong, else NULL. */
static const char *take_value(StackOptions *options, int option, const char *value) {
    uint64_t lines;
    switch (option) {
    case 'p':
        return parse_pid(value, &options->pid) < 0 ? "a process id" : NULL;
    case 'i':
        return parse_pid(value, &options->tid) < 0 ? "a thread id" : NULL;
    case 'q':
        if (parse_u64(value, &lines) < 0)
            return "a number of frames";
        options->unwind.source_lines = MIN(lines, UINT_MAX);
        options->lines_given = true;
        return NULL;
    default:
        return engine_kind_from_name(value, &options->engine) < 0 ? "an engine: auto, bpf or proc" : NULL;
    }
}

/* Returns -1 to go on, or the exit status. */
static int parse_options(int argc, char **argv, StackOptions *options) {
    for (int option; (option = getopt_long(argc, argv, ":p:i:q:fnbsh", long_options, NULL)) != -1;) {
        if (option == 'h')
            return print_help(help);
        if (option == '?' || option == ':')
            return option_error(option, argv);
        /* quickstack also takes "-i=TID". */
        const char *expected = optarg ? take_value(options, option, optarg + (*optarg == '=')) : NULL;
        if (expected)
            return usage_error(argv[0], "'%s' is not %s", optarg, expected);
        options->unwind.no_guessing |= option == 'f';
        options->style.thread_names |= option == 'n';
        options->style.base_names |= option == 'b';
        options->style.single_line |= option == 's';
        options->style.grouped |= option == OPTION_GROUP;
        options->style.kernel |= option == OPTION_KERNEL;
    }
    if (options->tid && !options->lines_given)
        options->unwind.source_lines = UINT_MAX;
    return take_bare_pid(argc, argv, &options->pid, options->tid);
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
    if (status >= 0)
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
