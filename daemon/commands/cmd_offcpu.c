#include "base/log.h"
#include "commands/options.h"
#include "present/terminal.h"
#include "profile/offcpu_run.h"
#include "profile/targets.h"

#define MAX_STORAGE (1 << 20)

static const char HELP[] =
    "Usage: kstacks offcpu [-p PIDS | -t TIDS | -u | -k] [-U | -K] [OPTIONS] [SECONDS]\n"
    "\n"
    "Sums the time that threads spend off the CPU, in microseconds, by thread and stack. Waits that began before\n"
    "the trace or outlast it count for their part within it, so a hung task shows. It runs for SECONDS, or until\n"
    "Ctrl-C or the end of its targets. It needs root and BPF.\n"
    "\n"
    "Options:\n"
    "  -p, --pid PIDS              only these processes, with commas between them\n"
    "  -t, --tid TIDS              only these threads\n"
    "  -u, --user-threads-only     no kernel threads\n"
    "  -k, --kernel-threads-only   only kernel threads\n"
    "  -U, --user-stacks-only      no kernel frames\n"
    "  -K, --kernel-stacks-only    no user frames\n"
    "  -m, --min-block-time US     the shortest wait that counts (1)\n"
    "  -M, --max-block-time US     the longest wait that counts\n"
    "      --state MASK            only waits in these states: 1 sleeping, 2 uninterruptible; 0 for preempted\n"
    "      --stack-storage-size N  how many different stacks the kernel can hold (16384)\n"
    "  -d, --delimited             a delimiter between the kernel and user frames\n"
    "  -s, --offset                offsets within functions\n"
    "  -f, --folded                short for --format folded\n"
    "      --format FORMAT         text, folded (for flamegraph.pl) or svg (a flame graph)\n"
    "  -h, --help                  this text\n"
    "\n"
    "Examples:\n"
    "  sudo kstacks offcpu -p 4242 5\n"
    "  sudo kstacks offcpu --state 2 -u -m 1000 --format svg 30 >waits.svg\n";

enum {
    OPTION_STATE = 0x100,
    OPTION_STORAGE,
    OPTION_FORMAT,
};

static const struct option OPTIONS[] = {
    {"pid", required_argument, NULL, 'p'},
    {"tid", required_argument, NULL, 't'},
    {"user-threads-only", no_argument, NULL, 'u'},
    {"kernel-threads-only", no_argument, NULL, 'k'},
    {"user-stacks-only", no_argument, NULL, 'U'},
    {"kernel-stacks-only", no_argument, NULL, 'K'},
    {"delimited", no_argument, NULL, 'd'},
    {"folded", no_argument, NULL, 'f'},
    {"offset", no_argument, NULL, 's'},
    {"min-block-time", required_argument, NULL, 'm'},
    {"max-block-time", required_argument, NULL, 'M'},
    {"state", required_argument, NULL, OPTION_STATE},
    {"stack-storage-size", required_argument, NULL, OPTION_STORAGE},
    {"format", required_argument, NULL, OPTION_FORMAT},
    {"help", no_argument, NULL, 'h'},
    {0},
};

/* These return GO_ON, or the exit status. */
#define GO_ON (-1)

static int choose_threads(struct offcpu_filter *filter, enum offcpu_who who, const char *list) {
    if (filter->who != OFFCPU_ALL && filter->who != who)
        return usage_error("offcpu", "give only one of -p, -t, -u and -k");
    filter->who = who;
    AUTO(free) char *copy = xstrdup(list);
    for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
        if (filter->id_count == OFFCPU_MAX_IDS)
            return usage_error("offcpu", "at most %d ids can be traced at once", OFFCPU_MAX_IDS);
        word += strspn(word, " ");
        if (parse_pid(word, &filter->ids[filter->id_count++]) < 0)
            return usage_error("offcpu", "'%s' is not a %s id", word, who == OFFCPU_PIDS ? "process" : "thread");
    }
    return GO_ON;
}

static int take_microseconds(const char *option, __u64 *ret_ns) {
    uint64_t value;
    if (parse_u64(optarg, &value) < 0)
        return usage_error("offcpu", "%s takes a whole number of microseconds, not '%s'", option, optarg);
    *ret_ns = value > UINT64_MAX / 1000 ? UINT64_MAX : value * 1000;
    return GO_ON;
}

static int take_state(struct offcpu_filter *filter) {
    char *end;
    unsigned long mask = strtoul(optarg, &end, startswith(optarg, "0x") ? 16 : 10);
    if (*optarg < '0' || *optarg > '9' || *end || mask > UINT32_MAX)
        return usage_error("offcpu", "--state takes a mask of state bits, such as 2 for uninterruptible, not '%s'",
                           optarg);
    filter->by_state = true;
    filter->state_mask = mask;
    return GO_ON;
}

static int take_storage(OffcpuPlan *plan) {
    uint64_t size;
    if (parse_u64(optarg, &size) < 0 || size < 1 || size > MAX_STORAGE)
        return usage_error("offcpu", "--stack-storage-size takes a number from 1 to %d, not '%s'", MAX_STORAGE, optarg);
    plan->max_stacks = size;
    return GO_ON;
}

static int take_format(OffcpuStyle *style) {
    static const char *const names[] = {[OFFCPU_TEXT] = "text", [OFFCPU_FOLDED] = "folded", [OFFCPU_SVG] = "svg"};
    for (size_t format = 0; format < ELEMENTS(names); format++)
        if (strcasecmp(names[format], optarg) == 0) {
            style->format = (OffcpuFormat)format;
            return GO_ON;
        }
    return usage_error("offcpu", "--format takes text, folded or svg, not '%s'", optarg);
}

static int take_option(int option, char **argv, OffcpuPlan *plan, OffcpuStyle *style) {
    switch (option) {
    case 'p':
    case 't':
        return choose_threads(&plan->filter, option == 'p' ? OFFCPU_PIDS : OFFCPU_TIDS, optarg);
    case 'u':
    case 'k':
        return choose_threads(&plan->filter, option == 'u' ? OFFCPU_USER_THREADS : OFFCPU_KERNEL_THREADS, NULL);
    case 'U':
        style->kernel_stacks = false;
        return GO_ON;
    case 'K':
        style->user_stacks = false;
        return GO_ON;
    case 'd':
        style->delimited = true;
        return GO_ON;
    case 's':
        style->offsets = true;
        return GO_ON;
    case 'f':
        style->format = OFFCPU_FOLDED;
        return GO_ON;
    case 'm':
        return take_microseconds("-m", &plan->filter.min_ns);
    case 'M':
        return take_microseconds("-M", &plan->filter.max_ns);
    case OPTION_STATE:
        return take_state(&plan->filter);
    case OPTION_STORAGE:
        return take_storage(plan);
    case OPTION_FORMAT:
        return take_format(style);
    case 'h':
        return print_help(HELP);
    default:
        return option_error(option, argv);
    }
}

static int parse_arguments(int argc, char **argv, OffcpuPlan *plan, OffcpuStyle *style) {
    for (int option; (option = getopt_long(argc, argv, ":p:t:ukUKdfsm:M:h", OPTIONS, NULL)) != -1;) {
        int status = take_option(option, argv, plan, style);
        if (status != GO_ON)
            return status;
    }
    if (optind < argc && (parse_duration(argv[optind], &plan->duration_us) < 0 || plan->duration_us == 0))
        return usage_error("offcpu", "'%s' is not a duration; give seconds, such as 5 or 0.5", argv[optind]);
    if (optind + 1 < argc)
        return usage_error("offcpu", "'%s' is one argument too many", argv[optind + 1]);
    if (!style->kernel_stacks && !style->user_stacks)
        return usage_error("offcpu", "give only one of -U and -K");
    if (plan->filter.who == OFFCPU_KERNEL_THREADS && !style->kernel_stacks)
        return usage_error("offcpu", "kernel threads have no user stacks: -k and -U do not go together");
    if (plan->filter.min_ns > plan->filter.max_ns)
        return usage_error("offcpu", "-m is more than -M, so no wait would count");
    plan->filter.kernel_stacks = style->kernel_stacks;
    plan->filter.user_stacks = style->user_stacks;
    return GO_ON;
}

static int find_processes(OffcpuPlan *plan) {
    bool by_process = plan->filter.who == OFFCPU_PIDS;
    for (size_t i = 0; i < plan->filter.id_count; i++) {
        pid_t id = plan->filter.ids[i];
        int r = target_process_of(id, by_process ? "process" : "thread", &plan->processes[i]);
        if (r < 0)
            return r;
        if (by_process && plan->processes[i] != id) {
            log_error("%d is a thread of process %d: trace it with -t", id, plan->processes[i]);
            return -ESRCH;
        }
    }
    return 0;
}

/* "PIDs 4242, 4250" */
static char *describe_threads(const struct offcpu_filter *filter) {
    static const char *const words[] = {
        [OFFCPU_ALL] = "all threads",
        [OFFCPU_PIDS] = "PIDs",
        [OFFCPU_TIDS] = "TIDs",
        [OFFCPU_USER_THREADS] = "user threads",
        [OFFCPU_KERNEL_THREADS] = "kernel threads",
    };
    Buffer text = {0};
    buffer_puts(&text, words[filter->who]);
    FOREACH(id, filter->ids, filter->id_count)
        buffer_printf(&text, "%s %d", id == filter->ids ? "" : ",", *id);
    return buffer_take(&text);
}

static char *write_header(const OffcpuPlan *plan, const char *threads) {
    const struct offcpu_filter *filter = &plan->filter;
    Buffer text = {0};
    buffer_printf(&text, "Tracing off-CPU time (us) of %s by %s stack", threads,
                  !filter->kernel_stacks ? "user"
                  : !filter->user_stacks ? "kernel"
                                         : "user + kernel");
    if (plan->duration_us == USEC_NEVER)
        buffer_puts(&text, "... Hit Ctrl-C to end.\n\n");
    else
        buffer_printf(&text, " for %.10g secs.\n\n", (double)plan->duration_us / SEC);
    return buffer_take(&text);
}

int command_offcpu(int argc, char **argv) {
    OffcpuPlan plan = {
        .filter = {.min_ns = 1000, .max_ns = UINT64_MAX}, .max_stacks = 16384, .duration_us = USEC_NEVER};
    OffcpuStyle style = {.kernel_stacks = true, .user_stacks = true};
    int status = parse_arguments(argc, argv, &plan, &style);
    if (status != GO_ON)
        return status;
    if (find_processes(&plan) < 0)
        return EXIT_FAILURE;

    AUTO(free) char *threads = describe_threads(&plan.filter);
    AUTO(free) char *header = style.format == OFFCPU_TEXT ? write_header(&plan, threads) : NULL;
    AUTO(free) char *title = xasprintf("Off-CPU time of %s", threads);
    plan.header = header;
    style.title = title;

    AUTO(offcpu_rows_done) OffcpuRows rows = {0};
    if (offcpu_run(&plan, &rows) < 0)
        return EXIT_FAILURE;
    if (rows.count == 0)
        log_notice("no wait was counted");
    AUTO(buffer_done) Buffer out = {0};
    present_offcpu(&rows, &style, &out);
    int r = terminal_print(&out, false);
    if (r < 0)
        log_error_errno(r, "cannot write the output");
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
