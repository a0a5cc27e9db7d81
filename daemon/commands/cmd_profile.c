#include <fcntl.h>

#include "base/file.h"
#include "base/log.h"
#include "commands/options.h"
#include "profile/profile_run.h"

#define MAX_EVENT_NAMES_BYTES ((size_t)16 << 20)

static const char help[] =
    "Usage: kstacks profile [OPTIONS] -p PID\n"
    "\n"
    "Samples the kernel and user stacks of every thread of a process, asleep or running, without stopping it.\n"
    "Ctrl-C, or the end of the process, ends it early with what it has.\n"
    "\n"
    "Options:\n"
    "  -p, --pid PID            the process\n"
    "  -t, --tid TID            this thread only\n"
    "  -n, --count COUNT        how many samples (50)\n"
    "  -i, --interval SECONDS   between samples (0.1); the least is 0.001\n"
    "      --delay MS           the same in milliseconds\n"
    "  -K, --kernel-stacks-only\n"
    "  -U, --user-stacks-only\n"
    "      --format FORMAT      stap (for stackcollapse-stap.pl; the default), folded or svg\n"
    "      --ksuseopc ADDRESS   where an Oracle session keeps its wait event,\n"
    "      --ksusetim ADDRESS   and its wait time: see oracle_session.sql\n"
    "      --event-names FILE   the names of the events: see oracle_event_names.sql\n"
    "      --engine ENGINE      auto, bpf or proc\n"
    "  -h, --help               this text\n"
    "\n"
    "Examples:\n"
    "  sudo kstacks profile -p 4242 -n 1000 -i 0.01 --format svg > profile.svg\n"
    "  sudo kstacks profile -p 4242 -K | stackcollapse-stap.pl | flamegraph.pl > kernel.svg\n";

static const char *const format_names[] = {
    [PROFILE_STAP] = "stap", [PROFILE_FOLDED] = "folded", [PROFILE_SVG] = "svg", NULL};

static bool parse_address(const char *text, uint64_t *ret) {
    if (strncasecmp(text, "0x", 2) != 0)
        return parse_u64(text, ret) == 0 && *ret > 0;
    char *end;
    errno = 0;
    *ret = strtoull(text, &end, 16);
    return errno == 0 && *end == '\0' && *ret > 0;
}

static int take_address(const OptionUse *use) {
    if (!parse_address(use->value, use->option->target))
        return usage_error(use->command, "'%s' is not an address: decimal, or hexadecimal after 0x", use->value);
    return GO_ON;
}

static int take_count(const OptionUse *use) {
    uint64_t *count = use->option->target;
    return parse_u64(use->value, count) < 0 || *count == 0 ? option_refuse(use) : GO_ON;
}

/* A bare number has the given unit. */
static int take_interval(const OptionUse *use, const char *unit) {
    const char *text = use->value;
    bool is_bare_number = text[strspn(text, "0123456789.")] == '\0';
    AUTO(free) char *full = xasprintf("%s%s%s", *text == '.' ? "0" : "", text, is_bare_number ? unit : "");
    usec_t interval_us;
    if (parse_duration(full, &interval_us) < 0 || interval_us > DAY)
        return option_refuse(use);
    *(usec_t *)use->option->target = MAX(interval_us, MSEC);
    return GO_ON;
}

static int take_seconds(const OptionUse *use) {
    return take_interval(use, "s");
}

static int take_milliseconds(const OptionUse *use) {
    return take_interval(use, "ms");
}

static int parse_options(int argc, char **argv, ProfileOptions *options) {
    *options = (ProfileOptions){.count = 50, .interval_us = 100 * MSEC};
    const Option table[] = {
        {"pid", 'p', required_argument, option_pid, .target = &options->pid, .complaint = "'%s' is not a process id"},
        {"tid", 't', required_argument, option_pid, .target = &options->tid, .complaint = "'%s' is not a thread id"},
        {"count", 'n', required_argument, take_count, .target = &options->count,
         .complaint = "'%s' is not a count of 1 or more"},
        {"interval", 'i', required_argument, take_seconds, .target = &options->interval_us,
         .complaint = "'%s' is not an interval in seconds, of up to a day"},
        {"delay", 0, required_argument, take_milliseconds, .target = &options->interval_us,
         .complaint = "'%s' is not a delay in milliseconds, of up to a day"},
        {"kernel-stacks-only", 'K', no_argument, option_flag, .target = &options->kernel_only},
        {"user-stacks-only", 'U', no_argument, option_flag, .target = &options->user_only},
        {"format", 0, required_argument, option_choice, .target = &options->format, .choices = format_names,
         .complaint = "'%s' is not a format: stap, folded or svg"},
        {"ksuseopc", 0, required_argument, take_address, .target = &options->oracle.event},
        {"ksusetim", 0, required_argument, take_address, .target = &options->oracle.wait_time},
        {"event-names", 0, required_argument, option_text, .target = &options->event_names},
        {"engine", 0, required_argument, option_engine, .target = &options->engine},
    };
    Positionals positionals;
    int status =
        options_parse(&(CommandSyntax){help, table, .option_count = ELEMENTS(table)}, argc, argv, &positionals);
    if (status == GO_ON)
        status = positionals_take_pid(argv[0], positionals, &options->pid, options->tid);
    if (status != GO_ON)
        return status;
    if (options->kernel_only && options->user_only)
        return usage_error(argv[0], "-K and -U exclude each other");
    if (!options->oracle.event != !options->oracle.wait_time)
        log_warning("no Oracle state: it takes both --ksuseopc and --ksusetim");
    return GO_ON;
}

static int load_event_names(const char *path, EventNames *ret) {
    AUTO(buffer_done) Buffer text = {0};
    int r = read_file_at(AT_FDCWD, path, MAX_EVENT_NAMES_BYTES, &text);
    if (r < 0)
        return log_error_errno(r, "cannot read %s", path);
    *ret = event_names_parse(buffer_string(&text));
    if (ret->count == 0)
        log_error("%s has no rule like s/\\<event#=146\\>/event=db file sequential read/g", path);
    return ret->count == 0 ? -EINVAL : 0;
}

int command_profile(int argc, char **argv) {
    ProfileOptions options;
    int status = parse_options(argc, argv, &options);
    if (status != GO_ON)
        return status;
    AUTO(event_names_done) EventNames names = {0};
    if (options.event_names && load_event_names(options.event_names, &names) < 0)
        return EXIT_USAGE;
    return profile_run(&options, &names) ? EXIT_SUCCESS : EXIT_FAILURE;
}
