#include "probe/server_choice.h"

#define MAX_SERVERS_NAMED 3

static void add_server(Reading *reading, ProcStatus *status, Certainty certainty) {
    reading_add_dependency(
        reading,
        &(Dependency){.name = status->comm, .pid = status->pid, .state = status->state, .certainty = certainty});
}

void server_choose(Reading *reading, const Processes *possible, Certainty certainty) {
    ProcStatus *stopped = NULL;
    size_t stopped_count = 0;
    FOREACH(status, possible->items, possible->count)
        if (status->state == 'T' || status->state == 't') {
            stopped = status;
            stopped_count++;
        }
    if (possible->count > 1)
        certainty = CERTAINTY_LIKELY;
    if (stopped_count == 1)
        add_server(reading, stopped, certainty);
    else if (possible->count <= MAX_SERVERS_NAMED)
        FOREACH(status, possible->items, possible->count)
            add_server(reading, status, certainty);
}
