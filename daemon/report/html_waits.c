#include "report/html_waits.h"

#include "present/flame_graph.h"
#include "present/trace_words.h"
#include "report/report_waits.h"

#define SLOWDOWNS 30
#define TOP_WAITS 15
#define LONGEST_ROWS 15

static void append_slowdowns(Buffer *out, const Slowdowns *slowdowns) {
    AUTO(buffer_done) Buffer words = {0};
    buffer_puts(out, "<section id=\"slowdowns\"><h2>Slowed by another job's I/O</h2>\n");
    FOREACH(reported, slowdowns->items, slowdowns->count) {
        if (!slowdowns_among_worst(slowdowns, reported, SLOWDOWNS))
            continue;
        const Slowdown *slowdown = reported->slowdown;
        words_slowdown_time(&words, reported);
        html_flush(out, "p", "faint", &words);
        words_slowdown(&words, slowdown);
        html_flush(out, "p", NULL, &words);
        FOREACH(victim, slowdown->victims.items + 1, slowdown->victims.count - 1) {
            words_victim(&words, victim);
            html_remark(out, "Also", &words);
        }
        if (slowdown->actor.process->cmdline.count > 0) {
            words_actor_command(&words, &slowdown->actor);
            html_remark(out, "Actor", &words);
        }
    }
    buffer_puts(out, "</section>\n");
}

static void append_blocked_time(Buffer *out, const Report *report) {
    const char *remark;
    Table table = report_top_waits(report, TOP_WAITS, &remark);
    buffer_printf(out,
                  "<section id=\"waits\"><h2>Where the blocked time went <small>summed over tasks, %s</small></h2>\n",
                  remark);
    html_table(out, &table, 5);

    AUTO(folded_free) Folded *folded = report_fold(report);
    buffer_puts(out, "<figure id=\"flame\">");
    flame_graph_write(folded,
                      &(FlameOptions){.title = "Time blocked, by stack", .microseconds = true, .embedded = true}, out);
    buffer_puts(out, "</figure></section>\n");
}

void html_waits(Buffer *out, const Report *report) {
    if (report->slowdowns.count > 0)
        append_slowdowns(out, &report->slowdowns);
    if (report->stacks.count > 0)
        append_blocked_time(out, report);
    Table longest = report_longest_waits(report, LONGEST_ROWS);
    if (longest.count == 0)
        return;
    buffer_puts(out, "<section id=\"longest\"><h2>Longest waits</h2>\n");
    html_table(out, &longest, 3);
    buffer_puts(out, "</section>\n");
}
