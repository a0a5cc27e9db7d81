/* Finds the hosts that stalled on the same server at the same time. */

#include "report/report.h"

/* The clocks of hosts differ, and each notices a stall only when a task runs into it. */
#define SLACK_US (2 * SEC)

static usec_t last_moment(const Incident *incident) {
    return incident->end ? incident->end : incident->last_seen;
}

static void join(SharedStall *shared_stall, ReportedIncident *reported) {
    bool new_host = true;
    for (size_t i = shared_stall->count; new_host && i-- > 0;)
        new_host = !streq(shared_stall->incidents[i]->incident->host, reported->incident->host);
    shared_stall->hosts += new_host;
    shared_stall->end = MAX(shared_stall->end, last_moment(reported->incident));
    *ARRAY_PUSH(shared_stall->incidents, shared_stall->count) = reported;
}

/* Moves the candidates that ended before `time` to the report, or drops them if they have one host. */
static void retire(Report *report, SharedStall *open, size_t *count, usec_t time) {
    size_t kept = 0;
    FOREACH(candidate, open, *count) {
        if (candidate->end + SLACK_US >= time) {
            open[kept++] = *candidate;
        } else if (candidate->hosts > 1) {
            *ARRAY_PUSH(report->shared_stalls, report->shared_stall_count) = *candidate;
        } else {
            free(candidate->server);
            free(candidate->incidents);
        }
    }
    *count = kept;
}

void report_find_shared_stalls(Report *report) {
    AUTO(free) SharedStall *open = NULL;
    size_t count = 0;
    FOREACH(reported, report->incidents, report->incident_count) {
        const Incident *incident = (*reported)->incident;
        const Node *root = incident_root(incident);
        AUTO(free)
        char *server = root->kind == NODE_SERVER ? xstrdup(root->name) : source_server(incident->resource.source);
        if (!server || incident->kind != INCIDENT_STUCK)
            continue;
        retire(report, open, &count, incident->start);

        SharedStall *match = NULL;
        FOREACH(candidate, open, count)
            if (strcasecmp(candidate->server, server) == 0)
                match = candidate;
        if (!match) {
            match = ARRAY_PUSH(open, count);
            *match = (SharedStall){.server = TAKE_PTR(server), .start = incident->start};
        }
        join(match, *reported);
    }
    retire(report, open, &count, USEC_NEVER);
}
