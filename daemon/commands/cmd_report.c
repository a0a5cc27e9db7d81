#include <sys/resource.h>
#include <systemd/sd-id128.h>

#include "base/log.h"
#include "commands/config.h"
#include "commands/moment.h"
#include "commands/options.h"
#include "report/redact.h"
#include "report/report_formats.h"

static const char HELP[] = "Usage: kstacks report [OPTIONS] [DIR|FILE...]\n"
                           "\n"
                           "Reads recordings: the incidents, the gaps, and the top waits by time blocked.\n"
                           "With no DIR or FILE it reads the configured log directory. Several hosts'\n"
                           "directories give one timeline. It needs no root, only read access.\n"
                           "\n"
                           "Options:\n"
                           "  -S, --since TIME     from this time on, written as for journalctl\n"
                           "  -U, --until TIME     up to this time\n"
                           "  -i, --incident ID    one incident in full; the start of its id is enough\n"
                           "  -p, --pid PID        only what involves this process or thread\n"
                           "  -u, --unit UNIT      only what involves this unit; a shell pattern will do\n"
                           "      --pod NAME       only what involves this pod: NAME, NAMESPACE/NAME or its uid\n"
                           "  -m, --mount PATH     only what involves this mount point\n"
                           "      --cause CAUSE    only this cause, such as nfs or block-io\n"
                           "  -f, --format FORMAT  text, json, folded (microseconds blocked) or html\n"
                           "      --json           the same as --format json\n"
                           "      --redact         replace host and user names, addresses, arguments and paths\n"
                           "      --no-pager       do not start a pager\n"
                           "  -c, --config FILE    take the log directory from this configuration\n"
                           "  -h, --help           this text\n"
                           "\n"
                           "--pid, --unit, --pod, --mount and --cause may be repeated.\n"
                           "\n"
                           "Examples:\n"
                           "  kstacks report --since yesterday\n"
                           "  kstacks report --since '2026-03-02 03:00' --until '03:30' --cause nfs\n"
                           "  kstacks report --incident 7f3a9c --format html --redact >incident.html\n"
                           "  kstacks report fleet/db1 fleet/db2\n";

typedef enum ReportFormat {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_FOLDED,
    FORMAT_HTML,
} ReportFormat;

typedef struct ReportOptions {
    Selection selection;
    ReportFormat format;
    bool redact, no_pager;
    const char *config;
    Positionals paths;
} ReportOptions;

static const char *const format_names[] = {
    [FORMAT_TEXT] = "text", [FORMAT_JSON] = "json", [FORMAT_FOLDED] = "folded", [FORMAT_HTML] = "html", NULL};

static int refuse_cause(const char *name) {
    AUTO(buffer_done) Buffer known = {0};
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++)
        buffer_printf(&known, "%s%s", cause > 0 ? ", " : "", cause_name(cause));
    return usage_error("report", "--cause takes one of %s; not '%s'", known.data, name);
}

static int take_causes(const OptionUse *use) {
    Selection *selection = use->option->target;
    AUTO(free) char *list = xstrdup(use->value);
    for (char *rest = list, *name; (name = strsep(&rest, ","));) {
        Cause cause;
        if (cause_from_name(name, &cause) < 0)
            return refuse_cause(name);
        selection->causes |= CAUSE_BIT(cause);
    }
    return GO_ON;
}

static int take_pids(const OptionUse *use) {
    Selection *selection = use->option->target;
    AUTO(free) char *list = xstrdup(use->value);
    for (char *rest = list, *number; (number = strsep(&rest, ","));)
        if (parse_pid(number, ARRAY_PUSH(selection->pids, selection->pid_count)) < 0)
            return usage_error("report", "--pid takes a process or thread id, not '%s'", number);
    return GO_ON;
}

static int take_moment(const OptionUse *use) {
    if (parse_moment(use->value, clock_now(CLOCK_REALTIME), use->option->target) < 0)
        return usage_error("report", "--%s takes a time such as " MOMENT_EXAMPLES ", not '%s'", use->option->name,
                           use->value);
    return GO_ON;
}

static int take_incident(const OptionUse *use) {
    return *use->value ? option_text(use) : usage_error("report", "--incident needs an id");
}

static int take_pattern(const OptionUse *use) {
    strings_add(use->option->target, use->value);
    return GO_ON;
}

static int take_mount(const OptionUse *use) {
    AUTO(free) char *path = xstrdup(use->value);
    while (strlen(path) > 1 && endswith(path, "/"))
        path[strlen(path) - 1] = '\0';
    strings_add(use->option->target, path);
    return GO_ON;
}

static int parse_options(ReportOptions *options, int argc, char **argv) {
    Selection *selection = &options->selection;
    const Option table[] = {
        {"since", 'S', required_argument, take_moment, .target = &selection->since},
        {"until", 'U', required_argument, take_moment, .target = &selection->until},
        {"incident", 'i', required_argument, take_incident, .target = &selection->incident},
        {"pid", 'p', required_argument, take_pids, .target = selection},
        {"unit", 'u', required_argument, take_pattern, .target = &selection->units},
        {"pod", 0, required_argument, take_pattern, .target = &selection->pods},
        {"mount", 'm', required_argument, take_mount, .target = &selection->mounts},
        {"cause", 0, required_argument, take_causes, .target = selection},
        {"format", 'f', required_argument, option_choice, .target = &options->format, .choices = format_names,
         .complaint = "--format takes text, json, folded or html, not '%s'"},
        {"json", 0, no_argument, option_choice, .target = &options->format, .choices = format_names, .implied = "json"},
        {"redact", 0, no_argument, option_flag, .target = &options->redact},
        {"no-pager", 0, no_argument, option_flag, .target = &options->no_pager},
        {"config", 'c', required_argument, option_text, .target = &options->config},
    };
    int status =
        options_parse(&(CommandSyntax){HELP, table, .option_count = ELEMENTS(table)}, argc, argv, &options->paths);
    if (status != GO_ON)
        return status;
    if (options->selection.since > options->selection.until)
        return usage_error("report", "--since is later than --until");
    return GO_ON;
}

static const char *hint_for(int error) {
    return error == -EACCES ? "; the logs are for root and the group adm" : "";
}

static void explain_source_error(const char *path, int error, bool configured) {
    if (error == -EMEDIUMTYPE)
        log_error("%s is the log for people: give its directory, or the .jsonl file beside it", path);
    else if (error == -ENODATA || (error == -ENOENT && configured))
        log_error("no recording in %s%s", path,
                  configured ? "; is the service running? (systemctl status kstacks)" : "");
    else
        log_error("cannot read %s: %s%s", path, strerror(-error), hint_for(error));
}

static int find_sources(Sources *sources, char **paths, size_t count, bool configured) {
    /* The live files of every host stay open, so a large fleet needs many descriptors. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});

    for (size_t i = 0; i < count; i++) {
        int r = sources_add(sources, paths[i]);
        /* A shell pattern such as kstacks* matches the text logs too. They are an error only if nothing else is given.
         */
        bool has_other_paths = sources->count > 0 || i + 1 < count;
        if (r >= 0 || (r == -EMEDIUMTYPE && has_other_paths))
            continue;
        explain_source_error(paths[i], r, configured);
        return EXIT_FAILURE;
    }
    FOREACH(failure, sources->errors, sources->error_count)
        log_error("cannot open %s: %s%s", failure->path, strerror(-failure->error), hint_for(failure->error));
    sources_sort(sources);
    return sources->count > 0 ? GO_ON : EXIT_FAILURE;
}

static int find_configured_sources(Sources *sources, const char *config) {
    AUTO(free) Settings *settings = NEW(Settings);
    AUTO(free) char *error = NULL;
    config_defaults(settings);
    if (config_load(config, settings, &error) < 0) {
        log_error("%s", error);
        return EXIT_USAGE;
    }
    return find_sources(sources, &(char *){settings->log.directory}, 1, true);
}

static void show_progress(const char *path, uint64_t done_bytes, uint64_t total_bytes) {
    if (done_bytes <= total_bytes)
        terminal_progress("Reading %s: %u%% of all", basename(path),
                          (unsigned)(done_bytes * 100 / MAX(total_bytes, 1)));
    else
        terminal_progress("Reading %s: %u MiB", basename(path), (unsigned)(done_bytes >> 20));
}

/* Narrows the time to that of the incident, so that only its files are read and the timeline is about it. The digest
 * files are asked first, since they are small. Returns false if no file has the incident. */
static bool narrow_to_incident(Selection *selection, const Sources *sources) {
    AUTO(free) Source *items = xcalloc(sources->count, sizeof(Source));
    for (int digest = 1; digest >= 0; digest--) {
        Sources part = {.items = items};
        FOREACH(source, sources->items, sources->count) {
            if (source->stream)
                return true;
            if (source->digest || !digest)
                items[part.count++] = *source;
        }
        AUTO(report_done) Report found = {0};
        report_read(&found, &part, selection, show_progress);
        if (found.incident_count != 1) {
            if (found.incident_count > 1)
                return true;
            continue;
        }

        const Incident *incident = found.incidents[0]->incident;
        usec_t margin_us = MAX(usec_between(incident->start, incident->last_seen) / 8, 10 * SEC);
        selection->since = MAX(selection->since, usec_between(margin_us, incident->start));
        if (incident->end)
            selection->until = MIN(selection->until, incident->end + margin_us);
        return true;
    }
    return false;
}

/* Returns an HMAC of the name, keyed with this machine's id. A name therefore gets the same stand-in in every report
 * made here, and a reader who lacks the id cannot test guesses against it. */
static uint32_t cipher_name(const char *name) {
    uint64_t hash = hash_string(HASH_SEED, name);
    sd_id128_t plain = {.qwords = {hash, hash_string(hash, "kstacks --redact")}}, keyed;
    if (sd_id128_get_machine_app_specific(plain, &keyed) < 0 && sd_id128_get_boot_app_specific(plain, &keyed) < 0)
        keyed = plain;
    return (uint32_t)(keyed.qwords[1] >> 32);
}

static int write_report(const Report *report, const ReportOptions *options) {
    Terminal terminal = {.page = !options->no_pager && options->format != FORMAT_HTML};
    ReportOutput output = {.terminal = &terminal};
    TextStyle style = terminal_style();
    if (options->format == FORMAT_TEXT)
        report_write_text(report, &style, &output);
    else if (options->format == FORMAT_JSON)
        report_write_json(report, &output);
    else if (options->format == FORMAT_FOLDED)
        report_write_folded(report, &output);
    else
        report_write_html(report, &output);

    if (terminal.started)
        terminal_write(&terminal, output.text.data, output.text.length);
    int r = terminal.started ? terminal_close(&terminal) : terminal_print(&output.text, terminal.page);
    buffer_done(&output.text);
    return r < 0 ? log_error_errno(r, "cannot write the report") : 0;
}

static bool has_one_incident(const Report *report, const char *id) {
    if (report->incident_count == 0) {
        log_error("no incident %s in these recordings; 'kstacks report' lists them", id);
        return false;
    }
    const char *first = report->incidents[0]->incident->id;
    FOREACH(reported, report->incidents, report->incident_count)
        if (!streq((*reported)->incident->id, first)) {
            log_error("'%s' is the start of several ids, such as %s and %s", id, first, (*reported)->incident->id);
            return false;
        }
    return true;
}

static int run(ReportOptions *options, const Sources *sources) {
    AUTO(report_done) Report report = {0};
    const char *id = options->selection.incident;
    if (!id || narrow_to_incident(&options->selection, sources))
        report_read(&report, sources, &options->selection, show_progress);
    terminal_progress_end();

    AUTO(strings_done) Strings problems = report_problem_lines(&report);
    FOREACH(problem, problems.items, problems.count)
        log_warning("%s", *problem);
    bool nothing_was_readable = report.records == 0 && problems.count > 0;
    if (nothing_was_readable || (id && !has_one_incident(&report, id)))
        return EXIT_FAILURE;
    if (options->redact)
        report_redact(&report, cipher_name);
    if (write_report(&report, options) < 0)
        return EXIT_FAILURE;
    return report.unreadable || sources->error_count > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int command_report(int argc, char **argv) {
    ReportOptions options = {.selection.until = USEC_NEVER};
    AUTO(sources_done) Sources sources = {0};
    tzset();
    int status = parse_options(&options, argc, argv);
    if (status == GO_ON)
        status = options.paths.count > 0 ? find_sources(&sources, options.paths.items, options.paths.count, false)
                                         : find_configured_sources(&sources, options.config);
    if (status == GO_ON)
        status = run(&options, &sources);
    selection_done(&options.selection);
    return status;
}
