#include <ctype.h>

#include "base/log.h"
#include "commands/options.h"
#include "present/terminal.h"
#include "profile/offcpu_plan.h"
#include "profile/offcpu_run.h"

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

static const char *const format_names[] = {
    [OFFCPU_TEXT] = "text", [OFFCPU_FOLDED] = "folded", [OFFCPU_SVG] = "svg", NULL};

static int choose_threads(const OptionUse *use, enum offcpu_who who) {
    struct offcpu_filter *filter = use->option->target;
    if (filter->who != OFFCPU_ALL && filter->who != who)
        return usage_error("offcpu", "give only one of -p, -t, -u and -k");
    filter->who = who;
    AUTO(free) char *copy = xstrdup(use->value);
    for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
        if (filter->id_count == OFFCPU_MAX_IDS)
            return usage_error("offcpu", "at most %d ids can be traced at once", OFFCPU_MAX_IDS);
        word += strspn(word, " ");
        if (parse_pid(word, &filter->ids[filter->id_count++]) < 0)
            return usage_error("offcpu", "'%s' is not a %s id", word, who == OFFCPU_PIDS ? "process" : "thread");
    }
    return GO_ON;
}

static int take_pids(const OptionUse *use) {
    return choose_threads(use, OFFCPU_PIDS);
}

static int take_tids(const OptionUse *use) {
    return choose_threads(use, OFFCPU_TIDS);
}

static int take_user_threads(const OptionUse *use) {
    return choose_threads(use, OFFCPU_USER_THREADS);
}

static int take_kernel_threads(const OptionUse *use) {
    return choose_threads(use, OFFCPU_KERNEL_THREADS);
}

/* The target is in nanoseconds. */
static int take_microseconds(const OptionUse *use) {
    uint64_t value;
    if (parse_u64(use->value, &value) < 0)
        return usage_error("offcpu", "-%c takes a whole number of microseconds, not '%s'", use->option->letter,
                           use->value);
    *(__u64 *)use->option->target = value > UINT64_MAX / 1000 ? UINT64_MAX : value * 1000;
    return GO_ON;
}

static int take_state(const OptionUse *use) {
    struct offcpu_filter *filter = use->option->target;
    char *end;
    unsigned long mask = strtoul(use->value, &end, startswith(use->value, "0x") ? 16 : 10);
    /* strtoul() alone would also take a sign or leading spaces. */
    if (!isdigit((unsigned char)*use->value) || *end || mask > UINT32_MAX)
        return option_refuse(use);
    filter->by_state = true;
    filter->state_mask = mask;
    return GO_ON;
}

static int take_storage(const OptionUse *use) {
    uint64_t size;
    if (parse_u64(use->value, &size) < 0 || size < 1 || size > MAX_STORAGE)
        return usage_error("offcpu", "--stack-storage-size takes a number from 1 to %d, not '%s'", MAX_STORAGE,
                           use->value);
    *(unsigned *)use->option->target = size;
    return GO_ON;
}

static int take_duration(Positionals positionals, usec_t *ret_us) {
    if (positionals.count == 0)
        return GO_ON;
    if (parse_duration(positionals.items[0], ret_us) < 0 || *ret_us == 0)
        return usage_error("offcpu", "'%s' is not a duration; give seconds, such as 5 or 0.5", positionals.items[0]);
    if (positionals.count > 1)
        return usage_error("offcpu", "'%s' is one argument too many", positionals.items[1]);
    return GO_ON;
}

static int parse_options(int argc, char **argv, OffcpuPlan *plan, OffcpuStyle *style) {
    bool user_only = false, kernel_only = false;
    const Option table[] = {
        {"pid", 'p', required_argument, take_pids, .target = &plan->filter},
        {"tid", 't', required_argument, take_tids, .target = &plan->filter},
        {"user-threads-only", 'u', no_argument, take_user_threads, .target = &plan->filter},
        {"kernel-threads-only", 'k', no_argument, take_kernel_threads, .target = &plan->filter},
        {"user-stacks-only", 'U', no_argument, option_flag, .target = &user_only},
        {"kernel-stacks-only", 'K', no_argument, option_flag, .target = &kernel_only},
        {"delimited", 'd', no_argument, option_flag, .target = &style->delimited},
        {"offset", 's', no_argument, option_flag, .target = &style->offsets},
        {"min-block-time", 'm', required_argument, take_microseconds, .target = &plan->filter.min_ns},
        {"max-block-time", 'M', required_argument, take_microseconds, .target = &plan->filter.max_ns},
        {"state", 0, required_argument, take_state, .target = &plan->filter,
         .complaint = "--state takes a mask of state bits, such as 2 for uninterruptible, not '%s'"},
        {"stack-storage-size", 0, required_argument, take_storage, .target = &plan->max_stacks},
        {"format", 0, required_argument, option_choice, .target = &style->format, .choices = format_names,
         .complaint = "--format takes text, folded or svg, not '%s'"},
        {"folded", 'f', no_argument, option_choice, .target = &style->format, .choices = format_names,
         .implied = "folded"},
    };
    Positionals positionals;
    int status =
        options_parse(&(CommandSyntax){HELP, table, .option_count = ELEMENTS(table)}, argc, argv, &positionals);
    if (status == GO_ON)
        status = take_duration(positionals, &plan->duration_us);
    if (status != GO_ON)
        return status;

    if (user_only && kernel_only)
        return usage_error("offcpu", "give only one of -U and -K");
    if (plan->filter.who == OFFCPU_KERNEL_THREADS && user_only)
        return usage_error("offcpu", "kernel threads have no user stacks: -k and -U do not go together");
    if (plan->filter.min_ns > plan->filter.max_ns)
        return usage_error("offcpu", "-m is more than -M, so no wait would count");
    plan->filter.kernel_stacks = style->kernel_stacks = !user_only;
    plan->filter.user_stacks = style->user_stacks = !kernel_only;
    return GO_ON;
}

int command_offcpu(int argc, char **argv) {
    OffcpuPlan plan = {
        .filter = {.min_ns = 1000, .max_ns = UINT64_MAX}, .max_stacks = 16384, .duration_us = USEC_NEVER};
    OffcpuStyle style = {0};
    int status = parse_options(argc, argv, &plan, &style);
    if (status != GO_ON)
        return status;
    if (offcpu_find_processes(&plan) < 0)
        return EXIT_FAILURE;

    AUTO(free) char *threads = offcpu_describe_threads(&plan.filter);
    AUTO(free) char *header = style.format == OFFCPU_TEXT ? offcpu_header(&plan, threads) : NULL;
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
