/* Finds the hosts that stalled on the same server at the same time. */
#include "diagnose/summary.h"
#include "report/report.h"

/* The clocks of hosts differ, and each notices a stall only when a task runs into it. */
#define SLACK_US (2 * SEC)

static usec_t last_moment(const Incident *incident) {
    return incident->end ? incident->end : incident->last_seen;
}

static void join(Coincidence *coincidence, Story *story) {
    bool new_host = true;
    for (size_t i = coincidence->count; new_host && i-- > 0;)
        new_host = !streq(coincidence->stories[i]->incident->host, story->incident->host);
    coincidence->hosts += new_host;
    coincidence->end = MAX(coincidence->end, last_moment(story->incident));
    *ARRAY_PUSH(coincidence->stories, coincidence->count) = story;
}

/* Moves the candidates that ended before `time` to the report, or drops them if they have one host. */
static void retire(Report *report, Coincidence *open, size_t *count, usec_t time) {
    size_t kept = 0;
    FOREACH(candidate, open, *count) {
        if (candidate->end + SLACK_US >= time) {
            open[kept++] = *candidate;
        } else if (candidate->hosts > 1) {
            *ARRAY_PUSH(report->coincidences, report->coincidence_count) = *candidate;
        } else {
            free(candidate->server);
            free(candidate->stories);
        }
    }
    *count = kept;
}

void report_find_coincidences(Report *report) {
    AUTO(free) Coincidence *open = NULL;
    size_t count = 0;
    FOREACH(story, report->stories, report->story_count) {
        const Incident *incident = (*story)->incident;
        AUTO(free) char *server = source_server(incident->resource.source);
        if (!server || incident->kind != INCIDENT_STUCK)
            continue;
        retire(report, open, &count, incident->start);

        Coincidence *match = NULL;
        FOREACH(candidate, open, count)
            if (strcasecmp(candidate->server, server) == 0)
                match = candidate;
        if (!match) {
            match = ARRAY_PUSH(open, count);
            *match = (Coincidence){.server = TAKE_PTR(server), .start = incident->start};
        }
        join(match, *story);
    }
    retire(report, open, &count, USEC_NEVER);
}
