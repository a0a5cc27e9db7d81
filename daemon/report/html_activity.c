#include "report/html_activity.h"

#include "report/activity_output.h"

#define HOSTS 8
#define OWNERS 15

/* In hundredths of the report's span, and of the scale. What was recorded has a bar, however low. */
static void append_bars(Buffer *out, const Report *report, const Recording *recording, Gauge gauge) {
    const ActivitySeries *series = &recording->history.series;
    double scale = gauge_scale(recording, gauge);
    buffer_puts(out, "<svg viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\" aria-hidden=\"true\"><path d=\"");
    FOREACH(step, series->steps, series->count) {
        if (step->gauges[gauge].span_us == 0)
            continue;
        buffer_printf(out, "M%.2f 100V%.0fH%.2fV100", html_percent(step->start, report->first, report->last),
                      96 * (1 - step->gauges[gauge].peak / scale),
                      html_percent(step->end, report->first, report->last));
    }
    buffer_puts(out, "\"/></svg>");
}

static void append_host(Buffer *out, const Report *report, const Recording *recording) {
    AUTO(buffer_done) Buffer words = {0};
    words_activity(&words, recording);
    html_flush(out, "p", NULL, &words);
    buffer_puts(out, "<div class=\"gauges\">\n");
    for (Gauge gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        if (!gauge_is_shown(recording, gauge))
            continue;
        html_element(out, "span", NULL, gauge_label(gauge));
        append_bars(out, report, recording, gauge);
        buffer_puts(&words, "peak ");
        words_gauge(&words, gauge, recording->history.series.whole.gauges[gauge].peak);
        html_flush(out, "span", "faint", &words);
    }
    buffer_printf(out, "<small><span>%.19s</span>", format_local_time(report->first).text);
    buffer_printf(out, "<span>%.19s</span></small></div>\n", format_local_time(report->last).text);
    Table shares = activity_shares_table(recording, OWNERS);
    html_table(out, &shares, 4);
}

void html_activity(Buffer *out, const Report *report) {
    FOREACH(recording, report->recordings, report->recording_count) {
        Table course = activity_course_table(recording);
        if (course.count == 0)
            continue;
        buffer_puts(out, "<section><h2>Timeline ");
        html_element(out, "small", NULL, recording->info.host);
        buffer_puts(out, "</h2>\n");
        html_table(out, &course, 3);
        buffer_puts(out, "</section>\n");
    }

    size_t count;
    AUTO(free) const Recording **hosts = report_busiest_hosts(report, &count);
    if (count == 0 || report->selection->incident)
        return;
    buffer_puts(out, "<section id=\"activity\"><h2>Who made the load <small>in tasks on average</small></h2>\n");
    FOREACH(host, hosts, MIN(count, HOSTS))
        append_host(out, report, *host);
    if (count > HOSTS)
        buffer_printf(out, "<p class=\"faint\">%zu calmer hosts are left out.</p>\n", count - HOSTS);
    buffer_puts(out, "</section>\n");
}
