#include "report/slowdowns.h"

#define MAX_SLOWDOWNS 200

/* Its actor counts as involved in the waits of its victims. */
static bool is_selected(const Selection *selection, const Slowdown *slowdown) {
    if (selection->incident || !selection_has_span(selection, slowdown->start, slowdown->end))
        return false;
    Task actor = *slowdown->actor.process;
    FOREACH(victim, slowdown->victims.items, slowdown->victims.count) {
        actor.cause = victim->task->cause;
        actor.resource = victim->task->resource;
        if (selection_has_task(selection, victim->task) || selection_has_task(selection, &actor))
            return true;
    }
    return false;
}

static usec_t cost_of(const ReportedSlowdown *reported) {
    return reported->slowdown->victims.items->lengths.total_us;
}

static void remove_mildest(Slowdowns *slowdowns) {
    ReportedSlowdown *mildest = slowdowns->items;
    FOREACH(reported, slowdowns->items, slowdowns->count)
        mildest = cost_of(reported) < cost_of(mildest) ? reported : mildest;
    free(mildest->host);
    slowdown_free(mildest->slowdown);
    memmove(mildest, mildest + 1, (slowdowns->items + --slowdowns->count - mildest) * sizeof(*mildest));
    slowdowns->omitted++;
}

void slowdowns_add(Slowdowns *slowdowns, const Selection *selection, const char *host, Slowdown *slowdown) {
    if (!is_selected(selection, slowdown)) {
        slowdown_free(slowdown);
        return;
    }
    FOREACH(reported, slowdowns->items, slowdowns->count) {
        const Slowdown *kept = reported->slowdown;
        if (kept->start == slowdown->start && streq(kept->device, slowdown->device) && streq(reported->host, host)) {
            slowdown_free(slowdown->end >= kept->end ? TAKE_VALUE(reported->slowdown, slowdown) : slowdown);
            return;
        }
    }
    if (slowdowns->count == MAX_SLOWDOWNS)
        remove_mildest(slowdowns);
    *ARRAY_PUSH(slowdowns->items, slowdowns->count) = (ReportedSlowdown){xstrdup(host), slowdown};
}

void slowdowns_done(Slowdowns *slowdowns) {
    FOREACH(reported, slowdowns->items, slowdowns->count) {
        free(reported->host);
        slowdown_free(reported->slowdown);
    }
    free(slowdowns->items);
    *slowdowns = (Slowdowns){0};
}

bool slowdowns_among_worst(const Slowdowns *slowdowns, const ReportedSlowdown *reported, size_t count) {
    size_t worse = 0;
    FOREACH(other, slowdowns->items, slowdowns->count)
        worse += cost_of(other) > cost_of(reported) || (cost_of(other) == cost_of(reported) && other < reported);
    return worse < count;
}
