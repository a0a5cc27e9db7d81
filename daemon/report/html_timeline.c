#include "report/html_timeline.h"

#define COLUMNS 1000
#define HEIGHT 100
#define MAX_LANES 24
#define MAX_TICKS 8

typedef struct Chart {
    const Report *report;
    usec_t start, end;
    CauseSet causes; /* those that were drawn */
    bool has_gaps, has_incidents;
} Chart;

/* The columns that a span touches: at least one, so that a short one stays visible. */
static bool columns_of(const Chart *chart, usec_t start, usec_t end, unsigned *ret_first, unsigned *ret_end) {
    if (end < chart->start || start > chart->end)
        return false;
    unsigned first = MIN((unsigned)(html_percent(start, chart->start, chart->end) * COLUMNS / 100), COLUMNS - 2);
    *ret_first = first;
    *ret_end = MAX((unsigned)(html_percent(end, chart->start, chart->end) * COLUMNS / 100), first + 2);
    return true;
}

/* To one significant digit. */
static unsigned round_up(unsigned peak) {
    unsigned power = 1;
    while (peak / power >= 10)
        power *= 10;
    return MAX((peak + power - 1) / power, 1) * power;
}

static unsigned height_up_to(const TimelineStep *step, Cause cause) {
    unsigned sum = 0;
    for (Cause below = 0; step && below <= cause; below++)
        sum += step->by_cause[below];
    return sum;
}

/* Each area reaches down to the axis, and the next covers its lower part. */
static void draw_areas(Buffer *out, Chart *chart, const TimelineStep *const *columns, unsigned scale) {
    for (Cause cause = CAUSE_COUNT; cause-- > 0;) {
        bool present = false;
        FOREACH(step, columns, COLUMNS)
            present = present || (*step && (*step)->by_cause[cause] > 0);
        if (!present)
            continue;
        chart->causes |= CAUSE_BIT(cause);
        buffer_printf(out, "<path class=\"%s\" d=\"M0 %d", cause_name(cause), HEIGHT);
        for (unsigned x = 0, before = 0; x < COLUMNS; x++) {
            unsigned tasks = height_up_to(columns[x], cause);
            if (tasks != before)
                buffer_printf(out, "H%uV%.1f", x, HEIGHT - (tasks ? MAX((double)HEIGHT * tasks / scale, 2) : 0));
            before = tasks;
        }
        buffer_printf(out, "H%dV%dZ\"><title>%s</title></path>", COLUMNS, HEIGHT, cause_name(cause));
    }
}

static void open_band(Buffer *out, const char *tag, const char *class, unsigned first, unsigned end) {
    buffer_printf(out, "<%s class=\"%s\" style=\"left:%.1f%%;width:%.1f%%\" title=\"", tag, class,
                  100.0 * first / COLUMNS, 100.0 * (end - first) / COLUMNS);
}

static void draw_gap(Buffer *out, Chart *chart, usec_t start, usec_t end, const char *reason, unsigned *covered) {
    unsigned first, last;
    if (!columns_of(chart, start, end, &first, &last) || last <= *covered)
        return;
    *covered = last;
    chart->has_gaps = true;
    open_band(out, "div", "gap", first, last);
    buffer_printf(out, "%s: ", format_duration(end - start).text);
    markup_escape(out, reason);
    buffer_puts(out, "\"></div>");
}

static void draw_gaps(Buffer *out, Chart *chart, const Recording *recording) {
    usec_t slack_us = 3 * recording->info.period_us;
    unsigned covered = 0;
    if (!recording->has_full_files || !recording->first) {
        draw_gap(out, chart, chart->start, chart->end, "no samples", &covered);
        return;
    }
    if (recording->first > chart->start + slack_us)
        draw_gap(out, chart, chart->start, recording->first, "not recorded", &covered);
    FOREACH(gap, chart->report->gaps.items, chart->report->gaps.count)
        if (gap->host == recording->info.host)
            draw_gap(out, chart, gap->start, gap->end, gap->reason, &covered);
    if (recording->last + slack_us < chart->end)
        draw_gap(out, chart, recording->last, chart->end, "not recorded", &covered);
}

static void draw_incidents(Buffer *out, Chart *chart, const Recording *recording, bool warnings) {
    unsigned covered = 0, first, last;
    FOREACH(reported, chart->report->incidents, chart->report->incident_count) {
        const Incident *incident = (*reported)->incident;
        if (incident_is_warning(incident) != warnings || !streq(incident->host, recording->info.host) ||
            !columns_of(chart, incident->start, incident->last_seen, &first, &last) || last <= covered)
            continue;
        covered = last;
        chart->has_incidents = true;
        open_band(out, "a", html_severity(incident), first, last);
        markup_escape(out, incident->summary ? incident->summary : incident->id);
        buffer_puts(out, "\" href=\"#");
        html_anchor(out, incident);
        buffer_puts(out, "\"></a>");
    }
}

static void draw_lane(Buffer *out, Chart *chart, const Recording *recording, bool named) {
    const TimelineStep *columns[COLUMNS] = {0};
    unsigned peak = 0, first, end;
    FOREACH(step, recording->timeline.steps, recording->timeline.count) {
        if (!columns_of(chart, step->start, step->end, &first, &end))
            continue;
        peak = MAX(peak, step->total);
        for (unsigned x = first; x < end; x++)
            if (!columns[x] || step->total > columns[x]->total)
                columns[x] = step;
    }

    unsigned scale = round_up(peak);
    buffer_puts(out, "<div class=\"lane\">");
    if (named)
        html_element(out, "div", "name", recording->info.host);
    buffer_printf(out, "<div class=\"plot\"><span class=\"top\">%u</span><span class=\"bottom\">0</span>", scale);
    buffer_printf(out, "<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\" role=\"img\" ", COLUMNS, HEIGHT);
    buffer_printf(out, "aria-label=\"At most %u tasks blocked\">", peak);
    draw_areas(out, chart, columns, scale);
    buffer_puts(out, "</svg>");
    draw_gaps(out, chart, recording);
    buffer_puts(out, "</div><div class=\"marks\">");
    draw_incidents(out, chart, recording, false);
    draw_incidents(out, chart, recording, true);
    buffer_puts(out, "</div></div>\n");
}

static usec_t tick_distance(usec_t span_us) {
    static const usec_t distances[] = {
        SEC,        2 * SEC,     5 * SEC,     10 * SEC,    15 * SEC, 30 * SEC, MINUTE,   2 * MINUTE,
        5 * MINUTE, 10 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR,     3 * HOUR, 6 * HOUR, 12 * HOUR,
    };
    FOREACH(distance, distances, ELEMENTS(distances))
        if (span_us / *distance < MAX_TICKS)
            return *distance;
    return (span_us / DAY / MAX_TICKS + 1) * DAY;
}

static void draw_axis(Buffer *out, const Chart *chart) {
    usec_t distance = tick_distance(chart->end - chart->start);
    struct tm fields = {0};
    localtime_r(&(time_t){(time_t)(chart->start / SEC)}, &fields);
    usec_t past = (chart->start + fields.tm_gmtoff * SEC) % MIN(distance, DAY);

    buffer_puts(out, "<div class=\"axis\">");
    for (usec_t tick = chart->start - past + (past ? MIN(distance, DAY) : 0); tick <= chart->end; tick += distance) {
        char label[32] = "";
        localtime_r(&(time_t){(time_t)(tick / SEC)}, &fields);
        strftime(label, sizeof(label),
                 distance < MINUTE     ? "%H:%M:%S"
                 : distance < 3 * HOUR ? "%H:%M"
                 : distance < DAY      ? "%b %d %H:%M"
                                       : "%b %d",
                 &fields);
        buffer_printf(out, "<span style=\"left:%.2f%%\">%s</span>", html_percent(tick, chart->start, chart->end),
                      label);
    }
    buffer_puts(out, "</div>\n");
}

static void draw_legend(Buffer *out, const Chart *chart, size_t lanes_omitted) {
    buffer_puts(out, "<figcaption>");
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (cause_in(cause, chart->causes))
            html_cause(out, cause);
    if (chart->has_incidents)
        buffer_puts(out, "<span class=\"cause key-incident\">incident</span>");
    if (chart->has_gaps)
        buffer_puts(out, "<span class=\"cause key-gap\">gap: nothing is known</span>");
    if (lanes_omitted > 0)
        buffer_printf(out, "<span>%zu more hosts are not drawn</span>", lanes_omitted);
    buffer_puts(out, "</figcaption>");
}

static bool has_incident(const Report *report, const Recording *recording) {
    FOREACH(reported, report->incidents, report->incident_count)
        if (streq((*reported)->incident->host, recording->info.host))
            return true;
    return false;
}

void html_timeline(Buffer *out, const Report *report, const char *host, usec_t start, usec_t end) {
    Chart chart = {.report = report, .start = start, .end = MAX(end, start + SEC)};
    bool several = !host && report->recording_count > 1;
    size_t lanes = 0;
    buffer_printf(out, "<figure class=\"timeline%s\">\n", several || host ? " low" : "");
    for (int troubled = 1; troubled >= 0; troubled--)
        FOREACH(recording, report->recordings, report->recording_count)
            if ((!host || streq(host, recording->info.host)) && has_incident(report, recording) == troubled &&
                ++lanes <= MAX_LANES)
                draw_lane(out, &chart, recording, several);
    draw_axis(out, &chart);
    draw_legend(out, &chart, lanes - MIN(lanes, MAX_LANES));
    buffer_puts(out, "</figure>\n");
}
