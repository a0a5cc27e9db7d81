#include "model/sleep.h"

const char *remote_connection_state(const RemoteConnection *remote) {
    static const char *const names[] = {"unknown",    "established", "syn-sent",  "syn-recv",
                                        "fin-wait-1", "fin-wait-2",  "time-wait", "closed",
                                        "close-wait", "last-ack",    "listening", "closing"};
    return names[remote->state < ELEMENTS(names) ? remote->state : 0];
}

void sleeps_add(Sleeps *sleeps, const Sleep *sleep) {
    Sleep *copy = ARRAY_PUSH(sleeps->items, sleeps->count);
    *copy = *sleep;
    copy->resource = (Resource){0};
    copy->no_holder = NOT_MISSING;
    resource_assign(&copy->resource, &sleep->resource);
    missing_assign(&copy->no_holder, sleep->no_holder);
}

void sleeps_sort(Sleeps *sleeps) {
    if (sleeps->count > 0)
        qsort(sleeps->items, sleeps->count, sizeof(Sleep), compare_pids);
}

const Sleep *sleeps_find(const Sleeps *sleeps, pid_t tid) {
    return sleeps->count > 0 ? bsearch(&tid, sleeps->items, sleeps->count, sizeof(Sleep), compare_pids) : NULL;
}

void sleep_done(Sleep *sleep) {
    resource_done(&sleep->resource);
    missing_assign(&sleep->no_holder, NOT_MISSING);
}

void sleeps_done(Sleeps *sleeps) {
    FOREACH(sleep, sleeps->items, sleeps->count)
        sleep_done(sleep);
    free(sleeps->items);
    *sleeps = (Sleeps){0};
}

void sleep_pack(const Sleep *sleep, Buffer *out) {
    buffer_append(out, sleep, sizeof(*sleep));
    resource_pack(&sleep->resource, out);
    missing_pack(sleep->no_holder, out);
}

void sleeps_unpack(Cursor *cursor, Sleeps *sleeps) {
    for (Sleep sleep; cursor_copy(cursor, &sleep, sizeof(sleep));) {
        sleep.resource = resource_unpack(cursor);
        sleep.no_holder = missing_unpack(cursor);
        sleeps_add(sleeps, &sleep);
    }
}
