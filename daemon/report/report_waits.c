#include "report/report_waits.h"

#include <inttypes.h>

#include "present/trace_words.h"
#include "report/report_formats.h"

static const char *remark_for(bool has_traced, bool has_estimates) {
    if (!has_traced)
        return "estimated from the samples";
    return has_estimates ? "as traced, or with ~ estimated from the samples" : "as traced";
}

Table report_top_waits(const Report *report, size_t max_rows, const char **ret_remark) {
    WaitSums sums = wait_sums_by_kind(&report->stacks);
    bool has_traced = wait_sums_have(&sums, max_rows, true);
    *ret_remark = remark_for(has_traced, wait_sums_have(&sums, max_rows, false));
    Table table = {.right_aligned = 0xf, .may_shrink = 1U << 4 | 1U << 5};
    const char *const headings[] = {"TOTAL",   "WAITS", "LONGEST",    has_traced ? "P99" : "",
                                    "PROGRAM", "CALL",  "WAITING FOR"};
    if (sums.count > 0)
        table_add_headings(&table, headings, ELEMENTS(headings));
    FOREACH(sum, sums.items, MIN(sums.count, max_rows)) {
        const char *mark = has_traced && !sum->traced ? "~" : "";
        Buffer *cells = table_add_row(&table);
        buffer_printf(&cells[0], "%s%s", mark, format_duration(sum->total_us).text);
        buffer_printf(&cells[1], "%s%" PRIu64, mark, sum->waits);
        buffer_puts(&cells[2], sum->longest_us ? format_duration(sum->longest_us).text : "-");
        if (has_traced)
            buffer_puts(&cells[3], sum->traced ? format_duration(sum->p99_us).text : "-");
        words_wait_sum(&cells[4], report, sum);
    }
    free(sums.items);
    return table;
}

Table report_longest_waits(const Report *report, size_t max_rows) {
    static const char *const headings[] = {"WAITED", "BEGAN", "TASK", "CALL", "CAUSE", "ENDED BY"};
    Table table = {.right_aligned = 1U << 0, .may_shrink = 1U << 2 | 1U << 3};
    const LongestWaits *longest = report->longest;
    size_t count = MIN(longest->count, max_rows);
    bool has_traced = false;
    FOREACH(wait, longest->items, count)
        has_traced = has_traced || wait->task->traced;
    if (!has_traced)
        return table;

    table_add_headings(&table, headings, ELEMENTS(headings));
    FOREACH(wait, longest->items, count) {
        const Task *task = wait->task;
        Buffer *cells = table_add_row(&table);
        buffer_printf(&cells[0], "%s%s", task->traced && task->since_exact ? "" : "≥",
                      format_duration(task->waited_us).text);
        /* The other lines of a report have the zone. */
        buffer_printf(&cells[1], "%.19s", format_local_time(task->since).text);
        if (report->recording_count > 1) {
            text_escape(&cells[2], wait->host);
            buffer_puts(&cells[2], ": ");
        }
        words_task_and_owner(&cells[2], task);
        words_call(&cells[3], task, true);
        buffer_puts(&cells[4], cause_name(task->cause));
        words_waker(&cells[5], task);
        buffer_puts(&cells[5], task->waker ? "" : "-");
    }
    return table;
}
