#include "diagnose/evidence_round.h"

#include "model/reading_text.h"

#define MAX_DEVICE_LINES 6

/* The kernel's messages name an IPv6 address without its brackets. */
static void add_server_name(Strings *names, const char *server) {
    const char *name = server + (*server == '[');
    *ARRAY_PUSH(names->items, names->count) = xstrndup(name, strcspn(name, "]"));
}

/* A map goes by its number there. */
static void add_device_names(Strings *names, const Reading *device) {
    strings_add(names, device->subject);
    if (reading_has(device, MEASURE_MAJOR))
        *ARRAY_PUSH(names->items, names->count) =
            xasprintf("%.0f:%.0f", reading_value(device, MEASURE_MAJOR), reading_value(device, MEASURE_MINOR));
}

ReadingRequest evidence_round_begin(EvidenceRound *round, const Incident *incident) {
    assert(round->readings.count == 0);
    evidence_round_add(round, &incident->layers);
    const Reading *earlier = readings_find(&round->earlier, READING_MESSAGE, NULL);
    ReadingRequest request = {
        .kind = READING_MESSAGE,
        .causes = CAUSE_BIT(incident->cause) | cause_info(incident->cause)->traits,
        .condition = incident_root(incident)->condition,
        .onset = incident->start,
        .next_message = earlier ? (uint64_t)reading_value(earlier, MEASURE_NEXT_MESSAGE) : 0,
    };
    FOREACH(reading, incident->layers.items, incident->layers.count) {
        AUTO(free) char *server = reading->kind == READING_CONNECTION ? source_server(reading->subject) : NULL;
        if (server)
            add_server_name(&request.names, server);
        if (reading->kind == READING_DEVICE)
            add_device_names(&request.names, reading);
        request.causes |= reading->kind == READING_NFS      ? CAUSE_BIT(CAUSE_NFS) | TRAIT_NETWORK
                          : reading->kind == READING_DEVICE ? TRAIT_AWAITS_REQUESTS
                                                            : 0;
    }
    return request;
}

void evidence_round_add(EvidenceRound *round, const Readings *readings) {
    FOREACH(reading, readings->items, readings->count)
        readings_add_copy(&round->readings, reading);
}

static bool name_the_same_servers(const Reading *a, const Reading *b) {
    bool same = a->dependency_count == b->dependency_count;
    for (size_t i = 0; same && i < a->dependency_count; i++)
        same = a->dependencies[i].pid == b->dependencies[i].pid && a->dependencies[i].state == b->dependencies[i].state;
    return same;
}

static bool is_worth_showing(const Incident *incident, const Reading *reading, const Reading *earlier) {
    /* That a read hangs is news each time. That it is not allowed is news once. */
    if (is_missing(reading->missing))
        return reading->missing.code == MISSING_TIMED_OUT || !earlier || !is_missing(earlier->missing);

    switch (reading->kind) {
    case READING_DEVICE:
        /* The device of a frozen filesystem is idle, which says nothing. */
        if (streq(reading->subject, incident->resource.device) && incident->cause != CAUSE_FS_FROZEN)
            return reading_has(reading, MEASURE_READS_IN_FLIGHT);
        return reading_shows_busy_device(reading);
    case READING_FUSE_SERVER:
    case READING_NBD_SERVER:
        return !(earlier && name_the_same_servers(earlier, reading));
    case READING_MEMORY_LIMIT:
        return reading_has(reading, MEASURE_HIGH_BYTES) || reading_has(reading, MEASURE_MAX_BYTES);
    case READING_VERSION:
        return !earlier || reading_value(earlier, MEASURE_TAINT) != reading_value(reading, MEASURE_TAINT);
    default:
        return reading->values.count > 0 || reading->label || reading->dependency_count > 0;
    }
}

static void show(const EvidenceRound *round, const Incident *incident, Reading *reading, Readings *shown) {
    if (!is_worth_showing(incident, reading, readings_find(&round->earlier, reading->kind, reading->subject)))
        return;
    reading_describe(reading);
    if (*reading->text)
        readings_add_copy(shown, reading);
}

/* A read that failed must not make the next round start afresh. */
static void remember_readings(EvidenceRound *round) {
    Readings kept = {0};
    FOREACH(reading, round->readings.items, round->readings.count) {
        const Reading *older = readings_find(&round->earlier, reading->kind, reading->subject);
        readings_add_copy(&kept, is_missing(reading->missing) && older ? older : reading);
    }
    readings_done(&round->readings);
    readings_done(&round->earlier);
    round->earlier = kept;
}

Readings evidence_round_finish(EvidenceRound *round, const Incident *incident) {
    Readings shown = {0};
    for (ReadingKind kind = 0; kind < READING_OTHER; kind++)
        FOREACH(reading, round->readings.items, round->readings.count)
            if (reading->kind == kind && (kind != READING_DEVICE || shown.count < MAX_DEVICE_LINES))
                show(round, incident, reading, &shown);
    remember_readings(round);
    return shown;
}

void evidence_round_done(EvidenceRound *round) {
    readings_done(&round->readings);
    readings_done(&round->earlier);
}
