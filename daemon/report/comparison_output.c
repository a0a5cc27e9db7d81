#include "present/layout.h"
#include "report/comparison.h"

#define ROWS 10
#define JSON_ROWS 100
#define SPANS 2

static const struct {
    const char *key, *noun, *heading, *title;
} aspect_texts[ASPECT_COUNT] = {
    [ASPECT_CAUSE] = {"causes", "cause", "CAUSE", "Worse, by cause"},
    [ASPECT_MOUNT] = {"mounts", "mount", "MOUNT", "Worse, by mount"},
    [ASPECT_UNIT] = {"units", "unit", "UNIT OR POD", "Worse, by unit"},
};

static void words_lost(Buffer *out, usec_t time_us) {
    buffer_puts(out, time_us > 0 ? format_duration(time_us).text : "none");
}

static void append_verdict(Buffer *out, const TextStyle *style, const Comparison *comparison) {
    const LostTime *worst[ASPECT_COUNT] = {0};
    AUTO(buffer_done) Buffer words = {0};
    for (Aspect aspect = 0; aspect < ASPECT_COUNT; aspect++)
        FOREACH(lost, comparison->aspects[aspect].items, comparison->aspects[aspect].count)
            if (!worst[aspect] && lost_time_is_worse(lost)) {
                worst[aspect] = lost;
                buffer_printf(&words, "%sby %s, %s",
                              words.length > 0 ? "; " : "Worse than before. The most: ", aspect_texts[aspect].noun,
                              lost->name);
            }
    buffer_puts(&words, words.length > 0 ? "." : "Nothing got worse.");
    layout_paragraph(out, style, PAINT_STRONG, words.data);
    buffer_putc(out, '\n');
}

static double peak_load(const Report *report) {
    double peak = -1;
    FOREACH(recording, report->recordings, report->recording_count) {
        const GaugeSum *load = &recording->history.series.whole.gauges[GAUGE_LOAD];
        peak = load->span_us > 0 ? MAX(peak, load->peak) : peak;
    }
    return peak;
}

static void append_spans(Buffer *out, const TextStyle *style, const Comparison *comparison) {
    static const char *const headings[] = {"SPAN", "FROM", "TO", "RECORDED", "INCIDENTS", "PEAK LOAD"};
    const ComparedSpan *spans[SPANS] = {&comparison->now, &comparison->earlier};
    Table table = {.right_aligned = 1U << 3 | 1U << 4};
    table_add_headings(&table, headings, ELEMENTS(headings));
    FOREACH(span, spans, SPANS) {
        const Report *report = (*span)->report;
        Buffer *cells = table_add_row(&table);
        buffer_puts(&cells[0], span == spans ? "now" : "earlier");
        buffer_printf(&cells[1], "%.14s", format_local_time(report->first).text + strlen("2026-"));
        buffer_printf(&cells[2], "%.14s", format_local_time(report->last).text + strlen("2026-"));
        buffer_puts(&cells[3], format_duration((*span)->recorded_us).text);
        buffer_printf(&cells[4], "%zu", report->incident_count);
        if (peak_load(report) >= 0)
            buffer_printf(&cells[5], "%.1f", peak_load(report));
        else
            buffer_puts(&cells[5], "-");
    }
    table_flush(&table, style, out);
    buffer_putc(out, '\n');
}

static void append_aspect(Buffer *out, const TextStyle *style, const LostTimes *times, Aspect aspect) {
    const char *const headings[] = {"LOST NOW", "EARLIER", "CHANGE", aspect_texts[aspect].heading};
    Table table = {.right_aligned = 0x7};
    FOREACH(lost, times->items, times->count) {
        if (!lost_time_is_worse(lost) || table.count > ROWS)
            continue;
        if (table.count == 0)
            table_add_headings(&table, headings, ELEMENTS(headings));
        Buffer *cells = table_add_row(&table);
        words_lost(&cells[0], lost->now_us);
        words_lost(&cells[1], lost->earlier_us);
        if (lost->expected_us > 0)
            buffer_printf(&cells[2], "×%.1f", (double)lost->now_us / lost->expected_us);
        else
            buffer_puts(&cells[2], "new");
        buffer_puts(&cells[3], lost->name);
    }
    layout_titled_table(out, style, aspect_texts[aspect].title, &table);
}

static bool was_traced(const Report *report) {
    FOREACH(recording, report->recordings, report->recording_count)
        if (recording->first && recording->info.min_wait_us)
            return true;
    return false;
}

void comparison_write_text(const Comparison *comparison, const TextStyle *style, Buffer *out) {
    append_verdict(out, style, comparison);
    append_spans(out, style, comparison);
    for (Aspect aspect = 0; aspect < ASPECT_COUNT; aspect++)
        append_aspect(out, style, &comparison->aspects[aspect], aspect);
    layout_paragraph(out, style, PAINT_FAINT,
                     "Lost time is summed over the tasks that were blocked or waited for a CPU. The change allows for "
                     "how much of each span was recorded.");
    if (was_traced(comparison->now.report) != was_traced(comparison->earlier.report))
        layout_note(out, style, "Only one span was traced. The figures of the other are estimates.");
}

static json_t *encode_span(const ComparedSpan *span) {
    json_t *object = json_object();
    json_put(object, "start", json_time(span->report->first));
    json_put(object, "end", json_time(span->report->last));
    json_put(object, "recorded_us", json_integer((json_int_t)span->recorded_us));
    json_put(object, "incidents", json_integer((json_int_t)span->report->incident_count));
    return object;
}

json_t *encode_comparison(const Comparison *comparison) {
    json_t *object = json_object();
    json_put(object, "now", encode_span(&comparison->now));
    json_put(object, "earlier", encode_span(&comparison->earlier));
    for (Aspect aspect = 0; aspect < ASPECT_COUNT; aspect++) {
        const LostTimes *times = &comparison->aspects[aspect];
        json_t *rows = json_array();
        FOREACH(lost, times->items, MIN(times->count, JSON_ROWS))
            json_array_append_new(rows, json_pack("{s:o,s:I,s:I,s:b}", "name", json_text(lost->name), "now_us",
                                                  (json_int_t)lost->now_us, "earlier_us", (json_int_t)lost->earlier_us,
                                                  "worse", lost_time_is_worse(lost)));
        json_put(object, aspect_texts[aspect].key, rows);
    }
    return object;
}
