/* The page: the verdict, the timeline, each incident, and where the blocked time went. It is whole without scripts. */

#include "present/words.h"
#include "report/html_activity.h"
#include "report/html_incident.h"
#include "report/html_timeline.h"
#include "report/html_waits.h"

#define SECTIONS 30
#define LIST_ROWS 300
#define GAP_ROWS 100

static const char STYLE[] = {
#include "report.css.inc"
};
static const char SCRIPT[] = {
#include "report.js.inc"
};

static int worst_first(const void *a, const void *b) {
    return incident_compare_worst((*(ReportedIncident *const *)a)->incident, (*(ReportedIncident *const *)b)->incident);
}

static void words_hosts(Buffer *out, const Report *report) {
    if (report->recording_count == 1)
        buffer_puts(out, report->recordings->info.host);
    else
        words_count(out, report->recording_count, "host");
}

static void append_head(Buffer *out, const Report *report) {
    AUTO(buffer_done) Buffer words = {0};
    buffer_puts(out, "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
                     "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                     "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
                     "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n");
    buffer_puts(&words, "Blocked tasks on ");
    words_hosts(&words, report);
    html_element(out, "title", NULL, words.data);
    buffer_printf(out, "\n<style>%s</style></head>\n<body><header>", STYLE);
    html_flush(out, "b", NULL, &words);
    if (report->first) {
        buffer_printf(out, "<span>%s", format_local_time(report->first).text);
        buffer_printf(out, " to %s</span>", format_local_time(report->last).text);
    }
    buffer_puts(out, "</header><main>\n");
}

static void append_figure(Buffer *out, const char *label, Buffer *words) {
    buffer_printf(out, "<div><dt>%s</dt>", label);
    html_flush(out, "dd", NULL, words);
    buffer_puts(out, "</div>");
}

static void append_figures(Buffer *out, const Report *report, const ReportedIncident *reported) {
    const Incident *incident = reported->incident;
    AUTO(buffer_done) Buffer words = {0};
    buffer_puts(out, "<dl class=\"figures\">");
    if (report->recording_count > 1) {
        buffer_puts(&words, incident->host);
        append_figure(out, "Host", &words);
    }
    buffer_puts(&words, format_local_time(incident->start).text);
    append_figure(out, "Began", &words);
    buffer_printf(&words, "%s%s", incident->end ? "" : "at least ", format_duration(incident_duration(incident)).text);
    append_figure(out, "Lasted", &words);
    words_count(&words, incident->peak_tasks, "task");
    append_figure(out, "Blocked at the peak", &words);
    buffer_puts(&words, outcome_text(reported->outcome)->label);
    append_figure(out, "Outcome", &words);
    buffer_puts(out, "</dl>\n");
}

/* "mkdir[2541] backup.service waits for an RPC reply in mkdir(/mnt/backup/2026), and holds up 38 tasks." */
static void words_culprit(Buffer *out, const ReportedIncident *reported) {
    const TaskGroup *first = reported->chain.items;
    size_t victims = 0;
    for (size_t i = 1; i < reported->chain.count && first[i].depth > 0; i++)
        victims += first[i].count;
    words_group_who(out, first);
    buffer_putc(out, ' ');
    words_group_wait(out, first);
    if (first->tasks.items[0]->syscall) {
        buffer_puts(out, " in ");
        words_call(out, first->tasks.items[0], first->one_path);
    }
    if (victims > 0) {
        buffer_printf(out, ", and holds up %s", reported->incident->tasks_omitted > 0 ? "at least " : "");
        words_count(out, victims, "other task");
    }
    buffer_putc(out, '.');
}

static void append_verdict(Buffer *out, const Report *report, const ReportedIncident *worst) {
    AUTO(buffer_done) Buffer words = {0};
    buffer_printf(out, "<section id=\"verdict\" class=\"%s\">\n", worst ? html_severity(worst->incident) : "calm");
    if (!worst) {
        html_element(out, "h1", NULL, words_no_incident(report));
        if (report->slowdowns.count > 0)
            buffer_puts(out, "<p>But tasks were <a href=\"#slowdowns\">slowed by another job's I/O</a>.</p>\n");
        buffer_puts(out, "</section>\n");
        return;
    }

    const Incident *incident = worst->incident;
    if (report->incident_count > 1)
        buffer_printf(out, "<p class=\"faint\">The worst of %zu incidents</p>", report->incident_count);
    words_summary(&words, incident);
    html_flush(out, "h1", NULL, &words);
    append_figures(out, report, worst);
    FOREACH(shared_stall, report->shared_stalls, MIN(report->shared_stall_count, 5)) {
        words_shared_stall(&words, shared_stall);
        html_remark(out, "Shared", &words);
    }
    if (outcome_text(worst->outcome)->sentence) {
        buffer_puts(&words, outcome_text(worst->outcome)->sentence);
        html_remark(out, "End", &words);
    }
    /* With a root at fault, the task that the others wait for is only the first victim. */
    if (incident->culprit && worst->chain.count > 0 && !incident_root_is_at_fault(incident)) {
        words_culprit(&words, worst);
        html_remark(out, "Culprit", &words);
    }
    html_advice(out, incident);
    buffer_puts(out, "</section>\n");
}

static void append_list_row(Buffer *out, const ReportedIncident *reported, bool has_section) {
    const Incident *incident = reported->incident;
    AUTO(buffer_done) Buffer words = {0};
    buffer_printf(out, "<tr class=\"%s\"><td class=\"name\">%s</td>", html_severity(incident),
                  format_local_time(incident->start).text);
    html_element(out, "td", "name", incident->host);
    buffer_puts(out, has_section ? "<td><a href=\"#" : "<td><a id=\"");
    html_anchor(out, incident);
    buffer_puts(out, "\">");
    words_summary(&words, incident);
    markup_escape(out, words.data);
    buffer_printf(out, "</a></td><td class=\"number\">%u</td><td class=\"number\">%s</td><td class=\"name\">%s</td>",
                  incident->peak_tasks, format_duration(incident_duration(incident)).text,
                  outcome_text(reported->outcome)->label);
    html_element(out, "td", "code name", incident->id);
    buffer_puts(out, "</tr>\n");
}

static size_t rank_of(const ReportedIncident *reported, ReportedIncident *const *ranked, size_t count) {
    size_t rank = 0;
    while (rank < count && ranked[rank] != reported)
        rank++;
    return rank;
}

static void append_list(Buffer *out, const Report *report, ReportedIncident *const *ranked) {
    size_t count = MIN(report->incident_count, LIST_ROWS);
    buffer_puts(out, "<section id=\"incidents\"><h2>Incidents</h2>\n<table><thead><tr><th>Began</th><th>Host</th>"
                     "<th>What happened</th><th class=\"number\">Tasks</th><th class=\"number\">Lasted</th>"
                     "<th>Outcome</th><th>Id</th></tr></thead>\n");
    FOREACH(reported, report->incidents, report->incident_count) {
        size_t rank = rank_of(*reported, ranked, count);
        if (rank < count)
            append_list_row(out, *reported, rank < SECTIONS);
    }
    buffer_puts(out, "</table>\n");
    if (report->incident_count > SECTIONS)
        buffer_printf(out, "<p class=\"faint\">Of %zu incidents, the worst %zu are listed and %d follow in full.</p>\n",
                      report->incident_count, count, SECTIONS);
    buffer_puts(out, "</section>\n");
}

static void append_gaps(Buffer *out, const Gaps *gaps) {
    buffer_puts(out, "<section id=\"gaps\"><h2>Gaps in the recording</h2>\n<table><thead><tr><th>From</th><th>Host</th>"
                     "<th class=\"number\">Length</th><th>Reason</th></tr></thead>\n");
    FOREACH(gap, gaps->items, MIN(gaps->count, GAP_ROWS)) {
        buffer_printf(out, "<tr><td class=\"name\">%s</td>", format_local_time(gap->start).text);
        html_element(out, "td", "name", gap->host);
        html_element(out, "td", "number", format_duration(gap->end - gap->start).text);
        html_element(out, "td", NULL, gap->reason);
        buffer_puts(out, "</tr>\n");
    }
    if (gaps->count > GAP_ROWS)
        buffer_printf(out, "<tr><td colspan=\"4\" class=\"faint\">and %zu more</td></tr>", gaps->count - GAP_ROWS);
    buffer_puts(out, "</table></section>\n");
}

static void append_foot(Buffer *out, const Report *report) {
    AUTO(buffer_done) Buffer words = {0};
    buffer_puts(out, "</main><footer>\n");
    FOREACH(recording, report->recordings, report->recording_count) {
        const RunInfo *info = &recording->info;
        buffer_printf(&words, "%s: ", info->host);
        words_coverage(&words, recording);
        if (info->kernel && info->engine)
            buffer_printf(&words, ", every %s by the %s engine, on Linux %s", format_duration(info->period_us).text,
                          info->engine, info->kernel);
        buffer_putc(&words, '.');
        html_flush(out, "p", NULL, &words);
    }
    FOREACH(note, report->notes.items, report->notes.count)
        html_element(out, "p", NULL, *note);
    AUTO(strings_done) Strings problems = report_problem_lines(report);
    FOREACH(problem, problems.items, problems.count)
        html_element(out, "p", NULL, *problem);
    buffer_printf(out, "<p>Written by kstacks " KSTACKS_VERSION ".</p></footer>\n<script>%s</script></body></html>\n",
                  SCRIPT);
}

void report_write_html(const Report *report, ReportOutput *output) {
    Buffer *out = &output->text;
    AUTO(free) ReportedIncident **ranked = xcalloc(report->incident_count, sizeof(ReportedIncident *));
    for (size_t i = 0; i < report->incident_count; i++)
        ranked[i] = report->incidents[i];
    qsort(ranked, report->incident_count, sizeof(ReportedIncident *), worst_first);

    append_head(out, report);
    append_verdict(out, report, ranked[0]);
    if (report->first) {
        buffer_puts(out, "<section id=\"timeline\"><h2>Blocked tasks, by cause</h2>\n");
        html_timeline(out, report, NULL, report->first, report->last);
        buffer_puts(out, "</section>\n");
    }
    if (report->incident_count > 1)
        append_list(out, report, ranked);
    FOREACH(reported, ranked, MIN(report->incident_count, SECTIONS)) {
        html_incident(out, report, *reported, reported != ranked);
        if (!report_output_pass(output))
            return;
    }
    html_activity(out, report);
    html_waits(out, report);
    if (report->gaps.count > 0)
        append_gaps(out, &report->gaps);
    append_foot(out, report);
}
