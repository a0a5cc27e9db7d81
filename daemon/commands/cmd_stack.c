#include <limits.h>

#include "base/log.h"
#include "commands/options.h"
#include "present/terminal.h"
#include "profile/stack_run.h"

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
    Positionals positionals;
    int status = options_parse(&syntax, argc, argv, &positionals);
    if (status != GO_ON)
        return status;
    if (options->tid && !options->lines_given)
        options->unwind.source_lines = UINT_MAX;
    return positionals_take_pid(argv[0], positionals, &options->pid, options->tid);
}

int command_stack(int argc, char **argv) {
    StackOptions options = {0};
    int status = parse_options(argc, argv, &options);
    if (status != GO_ON)
        return status;

    AUTO(task_list_done) TaskList threads = {0};
    if (stack_run(&options, &threads) < 0)
        return EXIT_FAILURE;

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
