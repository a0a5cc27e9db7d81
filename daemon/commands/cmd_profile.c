#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/log.h"
#include "commands/options.h"
#include "present/flame_graph.h"
#include "present/terminal.h"
#include "profile/profile_sample.h"
#include "profile/profiler.h"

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

typedef enum ProfileFormat {
    FORMAT_STAP,
    FORMAT_FOLDED,
    FORMAT_SVG,
} ProfileFormat;

typedef struct ProfileOptions {
    pid_t pid, tid;
    uint64_t count;
    usec_t interval_us;
    bool kernel_only, user_only;
    ProfileFormat format;
    OracleAddresses oracle; /* 0 where not given */
    const char *event_names;
    EngineKind engine;
} ProfileOptions;

/* Samples that lack something, and the first one's reason. */
typedef struct Shortfall {
    const char *what;
    uint64_t count;
    char *reason;
} Shortfall;

enum {
    NO_KERNEL_STACK,
    NO_USER_STACK,
    CUT_SHORT,
    GUESSED,
    NO_ORACLE_STATE,
    SHORTFALL_COUNT,
};

/* A sample as it was last written. Most threads sleep through most ticks, and so give the same again. */
typedef struct Written {
    Task *task;
    char *oracle;
    Buffer text;
    FoldedPath path;
} Written;

typedef struct Profile {
    ProfileOptions options;
    pid_t pid;
    EventNames names;
    Folded *folded;
    Written *written; /* by the thread's place in a tick */
    size_t written_count;
    Buffer text;
    uint64_t ticks, samples;
    Shortfall shortfalls[SHORTFALL_COUNT];
    bool failed;
} Profile;

static const char *const format_names[] = {
    [FORMAT_STAP] = "stap", [FORMAT_FOLDED] = "folded", [FORMAT_SVG] = "svg", NULL};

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
    Operands operands;
    int status = options_parse(&(CommandSyntax){help, table, .option_count = ELEMENTS(table)}, argc, argv, &operands);
    if (status == GO_ON)
        status = operands_take_pid(argv[0], operands, &options->pid, options->tid);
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

static void note(Shortfall *shortfall, const char *reason) {
    if (reason && shortfall->count++ == 0)
        shortfall->reason = xstrdup(reason);
}

static void note_shortfalls(Profile *profile, const ProfileSample *sample) {
    const Task *task = sample->task;
    const UserStack *stack = task->user_stack;
    note(&profile->shortfalls[NO_KERNEL_STACK], sample->kernel ? task->missing[FIELD_KERNEL_STACK].reason : NULL);
    note(&profile->shortfalls[NO_USER_STACK], sample->user ? task->missing[FIELD_USER_STACK].reason : NULL);
    if (!stack || stack->count == 0)
        return;
    note(&profile->shortfalls[CUT_SHORT], stack->cut);
    if (stack->frames[stack->count - 1].guessed)
        note(&profile->shortfalls[GUESSED], "the unwind tables did not lead to them");
}

/* The first tick shows a mistake of the user's, before anything is written. */
static bool check_first_tick(const Profile *profile, const TaskList *threads, const OracleState *oracle) {
    if (oracle && oracle->error == -EFAULT) {
        log_error("bad address: process %d has no memory at %" PRIu64 " (0x%" PRIx64 ")", profile->pid,
                  oracle->bad_address, oracle->bad_address);
        return false;
    }
    Field field = profile->options.kernel_only ? FIELD_KERNEL_STACK : FIELD_USER_STACK;
    FOREACH(task, threads->items, threads->count)
        if ((*task)->missing[field].code != MISSING_DENIED)
            return true;
    log_error("no stack of %d: %s", profile->pid, pool_strerror(-EACCES));
    return false;
}

/* Returns false if nobody reads the output, or it cannot be written. */
static bool write_text(Profile *profile) {
    int r = write_all(STDOUT_FILENO, profile->text.data, profile->text.length);
    buffer_truncate(&profile->text, 0);
    if (r < 0 && r != -EPIPE) {
        terminal_progress_end();
        log_error_errno(r, "cannot write the profile");
        profile->failed = true;
    }
    return r == 0;
}

static void written_done(Written *written) {
    task_unref(written->task);
    free(written->oracle);
    buffer_done(&written->text);
    folded_path_done(&written->path);
}

static void add_sample(Profile *profile, size_t place, Task *task, const ProfileSample *sample) {
    Written *written = place < profile->written_count ? &profile->written[place]
                                                      : ARRAY_PUSH(profile->written, profile->written_count);
    if (written->task != task || !streq(written->oracle, sample->oracle)) {
        written_done(written);
        *written = (Written){.task = task_ref(task), .oracle = xstrdup(sample->oracle)};
        if (profile->folded)
            fold_profile_sample(sample, &written->path);
        else
            present_profile_sample(sample, &written->text);
    }
    if (profile->folded)
        folded_add(profile->folded, &written->path, 1);
    else
        buffer_append(&profile->text, written->text.data, written->text.length);
}

static bool on_tick(const TaskList *threads, const OracleState *oracle, void *userdata) {
    Profile *profile = userdata;
    const ProfileOptions *options = &profile->options;
    if (profile->ticks++ == 0 && !check_first_tick(profile, threads, oracle)) {
        profile->failed = true;
        return false;
    }

    AUTO(free)
    char *oracle_line = oracle && oracle->error == 0 ? oracle_state_line(&profile->names, oracle->event) : NULL;
    FOREACH(task, threads->items, threads->count) {
        ProfileSample sample = {*task, !options->user_only, !options->kernel_only, oracle_line};
        profile->samples++;
        note_shortfalls(profile, &sample);
        if (oracle && !oracle_line)
            note(&profile->shortfalls[NO_ORACLE_STATE],
                 oracle->error == -ENODATA ? "its page is not resident" : pool_strerror(oracle->error));
        add_sample(profile, task - threads->items, *task, &sample);
    }

    /* Samples that scroll by on the terminal are progress enough. */
    if (profile->folded || !isatty(STDOUT_FILENO))
        terminal_progress("sample %" PRIu64 " of %" PRIu64 ", %zu thread%s; Ctrl-C ends", profile->ticks,
                          options->count, threads->count, threads->count == 1 ? "" : "s");
    return write_text(profile);
}

static void write_folded(Profile *profile) {
    AUTO(free) char *title = xasprintf("Profile of process %d", profile->pid);
    if (profile->options.format == FORMAT_SVG)
        flame_graph_write(profile->folded, &(FlameOptions){.title = title}, &profile->text);
    else
        folded_write(profile->folded, &profile->text);
    write_text(profile);
}

static void log_summary(const Profile *profile, const ProfileSummary *summary) {
    if (summary->end == PROFILE_TARGET_GONE)
        log_notice("%s %d ended after %" PRIu64 " of %" PRIu64 " samples", profile->options.tid ? "thread" : "process",
                   profile->options.tid ?: profile->pid, summary->ticks, profile->options.count);
    usec_t interval_us = summary->ticks > 10 ? summary->span_us / (summary->ticks - 1) : 0;
    if (interval_us > profile->options.interval_us * 5 / 4)
        log_warning("could not keep up: the samples are %.1f ms apart on average", (double)interval_us / MSEC);
    FOREACH(shortfall, profile->shortfalls, SHORTFALL_COUNT)
        if (shortfall->count > 0)
            log_notice("%" PRIu64 " of %" PRIu64 " samples %s: %s", shortfall->count, profile->samples, shortfall->what,
                       shortfall->reason);
}

static void profile_cleanup(Profile *profile) {
    event_names_done(&profile->names);
    folded_free(profile->folded);
    FOREACH(written, profile->written, profile->written_count)
        written_done(written);
    free(profile->written);
    buffer_done(&profile->text);
    FOREACH(shortfall, profile->shortfalls, SHORTFALL_COUNT)
        free(shortfall->reason);
}

static int run(Profile *profile) {
    const ProfileOptions *options = &profile->options;
    AUTO(subject_close) Subject subject = {0};
    UnwindOptions unwind = {.lasting = true, .no_kernel_stacks = options->user_only};
    if (subject_find(&subject, options->pid, options->tid) < 0 || subject_open(&subject, options->engine, unwind) < 0)
        return EXIT_FAILURE;
    profile->pid = subject.pid;
    profile->folded = options->format == FORMAT_STAP ? NULL : folded_new();

    ProfileSummary summary;
    int r = profiler_run(&subject,
                         &(ProfilerOptions){
                             .count = options->count,
                             .interval_us = options->interval_us,
                             .user = !options->kernel_only,
                             .oracle = options->oracle.event && options->oracle.wait_time ? &options->oracle : NULL,
                             .on_tick = on_tick,
                             .userdata = profile,
                         },
                         &summary);
    terminal_progress_end();
    if (summary.end == PROFILE_STOPPED)
        return profile->failed ? EXIT_FAILURE : EXIT_SUCCESS;
    if (summary.ticks == 0 && summary.end == PROFILE_TARGET_GONE) {
        if (r == 0)
            log_error("process %d has ended", profile->pid);
        return EXIT_FAILURE;
    }
    if (profile->folded)
        write_folded(profile);
    log_summary(profile, &summary);
    return r < 0 || profile->failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int command_profile(int argc, char **argv) {
    AUTO(profile)
    Profile profile = {.shortfalls = {
                           [NO_KERNEL_STACK] = {.what = "have no kernel stack"},
                           [NO_USER_STACK] = {.what = "have no user stack"},
                           [CUT_SHORT] = {.what = "are cut short"},
                           [GUESSED] = {.what = "have guessed frames"},
                           [NO_ORACLE_STATE] = {.what = "have no Oracle state"},
                       }};
    int status = parse_options(argc, argv, &profile.options);
    if (status != GO_ON)
        return status;
    if (profile.options.event_names && load_event_names(profile.options.event_names, &profile.names) < 0)
        return EXIT_USAGE;
    return run(&profile);
}
