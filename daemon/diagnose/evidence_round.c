#include "diagnose/evidence_round.h"

#include "diagnose/resolvers.h"
#include "model/reading_text.h"

#define MAX_LAYER_REQUESTS 16
#define MAX_DEVICE_LINES 3

/* A slow task may have wandered off to another filesystem. */
static Task *find_deepest_task(const Incident *incident) {
    FOREACH(task, incident->tasks.items, incident->tasks.count)
        if (task_is_blocked(*task) && (*task)->cause == incident->cause &&
            streq(resource_identity(&(*task)->resource), resource_identity(&incident->resource)))
            return *task;
    return NULL;
}

static pid_t find_witness(const Incident *incident) {
    FOREACH(task, incident->tasks.items, incident->tasks.count)
        if (!(*task)->kernel_thread && (*task)->resource.mount &&
            streq((*task)->resource.mount, incident->resource.mount))
            return (*task)->pid;
    return 0;
}

static const ReadingRequest *find_request(const EvidenceRound *round, ReadingKind kind, const char *subject) {
    FOREACH(request, round->requests, round->request_count)
        if (request->kind == kind && streq(request->subject, subject))
            return request;
    return NULL;
}

static ReadingRequest *add_request(EvidenceRound *round, ReadingKind kind, const char *subject) {
    ReadingRequest *request = ARRAY_PUSH(round->requests, round->request_count);
    *request = (ReadingRequest){.kind = kind, .subject = xstrdup(subject), .pid = round->pid};
    return request;
}

static void drop_requests(EvidenceRound *round) {
    FOREACH(request, round->requests, round->request_count) {
        free(request->subject);
        resource_done(&request->resource);
        strings_done(&request->names);
    }
    free(TAKE_PTR(round->requests));
    round->request_count = round->handed_out = 0;
}

/* The kernel's messages name an IPv6 address without its brackets. */
static void add_name_in_messages(Strings *names, const Vertex *vertex) {
    if (vertex->kind != NODE_DEVICE && vertex->kind != NODE_SERVER)
        return;
    const char *name = vertex->name + (*vertex->name == '[');
    *ARRAY_PUSH(names->items, names->count) = xstrndup(name, strcspn(name, "]"));
}

static void request_messages(EvidenceRound *round, const Graph *graph) {
    ReadingRequest *request = add_request(round, READING_MESSAGE, NULL);
    request->cause = round->cause;
    request->onset = round->onset;
    FOREACH(vertex, graph->vertices, graph->count)
        add_name_in_messages(&request->names, vertex);
    const Reading *earlier = readings_find(&round->earlier, READING_MESSAGE, NULL);
    request->next_message = earlier ? (uint64_t)reading_value(earlier, MEASURE_NEXT_MESSAGE) : 0;
}

static bool may_find_more_devices(const EvidenceRound *round) {
    FOREACH(request, round->requests, round->request_count)
        if (request->asker == NODE_DEVICE && !request->answered)
            return true;
    return false;
}

/* The search for a FUSE server looks at every process, which is too much for every round. */
static pid_t known_server(const EvidenceRound *round, const char *mount) {
    const Reading *earlier = readings_find(&round->earlier, READING_FUSE_SERVER, mount);
    return earlier && earlier->dependency_count == 1 ? earlier->dependencies->pid : 0;
}

static void request_wanted(EvidenceRound *round, const WantedReading *wanted, const Vertex *asker) {
    ReadingRequest *request = add_request(round, wanted->kind, wanted->subject);
    request->asker = asker->kind;
    if (asker->task)
        request->pid = asker->task->tid;
    if (asker->resource)
        resource_assign(&request->resource, asker->resource);
    if (wanted->kind == READING_FUSE_SERVER)
        request->server = known_server(round, wanted->subject);
}

static void plan_requests(EvidenceRound *round) {
    AUTO(graph_done) Graph graph = graph_below(round->task, &round->resource, &round->readings);
    FOREACH(wanted, graph.wanted, graph.wanted_count)
        if (round->request_count <= MAX_LAYER_REQUESTS && !find_request(round, wanted->kind, wanted->subject))
            request_wanted(round, wanted, &graph.vertices[wanted->vertex]);
    if (!may_find_more_devices(round) && !find_request(round, READING_MESSAGE, NULL))
        request_messages(round, &graph);
}

void evidence_round_begin(EvidenceRound *round, const Incident *incident) {
    assert(round->request_count == 0 && round->readings.count == 0);
    round->cause = incident->cause;
    resource_assign(&round->resource, &incident->resource);
    /* The task changes with each sample, and the round has to stay about one moment. */
    const Task *deepest = find_deepest_task(incident);
    task_unref(TAKE_VALUE(round->task, deepest ? task_copy(deepest) : NULL));
    round->pid = find_witness(incident);
    round->onset = incident->start;

    add_request(round, READING_LOAD, NULL);
    /* With no device to go by, those that are busy are the next best thing. They are evidence, but never the root. */
    if (!round->resource.device && !round->resource.source && cause_in(round->cause, TRAIT_AWAITS_REQUESTS))
        add_request(round, READING_DEVICE, NULL);
    plan_requests(round);
}

const ReadingRequest *evidence_round_next(EvidenceRound *round, size_t *ret_number) {
    if (round->handed_out == round->request_count)
        return NULL;
    *ret_number = round->handed_out;
    return &round->requests[round->handed_out++];
}

void evidence_round_answer(EvidenceRound *round, size_t number, const Readings *readings) {
    assert(number < round->handed_out && !round->requests[number].answered);
    round->requests[number].answered = true;
    FOREACH(reading, readings->items, readings->count)
        readings_add_copy(&round->readings, reading);
    plan_requests(round);
}

bool device_reading_is_notable(const Reading *reading) {
    static const Measure signs[] = {MEASURE_SUSPENDED, MEASURE_READS_IN_FLIGHT, MEASURE_WRITES_IN_FLIGHT,
                                    MEASURE_MEMBERS_MISSING};
    FOREACH(sign, signs, ELEMENTS(signs))
        if (reading_value(reading, *sign) > 0)
            return true;
    return reading->driver_state;
}

static bool name_the_same_servers(const Reading *a, const Reading *b) {
    bool same = a->dependency_count == b->dependency_count;
    for (size_t i = 0; same && i < a->dependency_count; i++)
        same = a->dependencies[i].pid == b->dependencies[i].pid && a->dependencies[i].state == b->dependencies[i].state;
    return same;
}

static bool is_worth_showing(const EvidenceRound *round, const Reading *reading, const Reading *earlier) {
    /* That a read hangs is news each time. That it is not allowed is news once. */
    if (is_missing(reading->missing))
        return reading->missing.code == MISSING_TIMED_OUT || !earlier || !is_missing(earlier->missing);

    switch (reading->kind) {
    case READING_DEVICE:
        /* The device of a frozen filesystem is idle, which says nothing. */
        if (streq(reading->subject, round->resource.device) && round->cause != CAUSE_FS_FROZEN)
            return measurements_have(&reading->values, MEASURE_READS_IN_FLIGHT);
        return device_reading_is_notable(reading);
    case READING_FUSE_SERVER:
        return reading->dependency_count > 0 && !(earlier && name_the_same_servers(earlier, reading));
    case READING_MESSAGE:
        return reading->label;
    case READING_VERSION:
        return !earlier || reading_value(earlier, MEASURE_TAINT) != reading_value(reading, MEASURE_TAINT);
    default:
        return true;
    }
}

static void show(const EvidenceRound *round, const Reading *reading, Readings *shown) {
    const Reading *earlier = readings_find(&round->earlier, reading->kind, reading->subject);
    if (!is_worth_showing(round, reading, earlier))
        return;
    Reading *copy = readings_add_copy(shown, reading);
    if (earlier)
        measurements_subtract(&copy->values, &earlier->values, usec_between(earlier->time_mono, reading->time_mono));
    reading_describe(copy);
}

/* The devices come first, from the top down, whichever helper was the quickest. */
static Readings choose_readings(const EvidenceRound *round, const Graph *graph) {
    Readings shown = {0};
    FOREACH(vertex, graph->vertices, graph->count) {
        const Reading *reading = readings_find(&round->readings, READING_DEVICE, vertex->name);
        if (vertex->kind == NODE_DEVICE && reading && shown.count < MAX_DEVICE_LINES)
            show(round, reading, &shown);
    }
    for (ReadingKind kind = 0; kind < READING_OTHER; kind++)
        FOREACH(reading, round->readings.items, round->readings.count) {
            bool has_had_its_turn = kind == READING_DEVICE && round->resource.device;
            if (reading->kind == kind && !has_had_its_turn &&
                (kind != READING_DEVICE || shown.count < MAX_DEVICE_LINES))
                show(round, reading, &shown);
        }
    return shown;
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

Readings evidence_round_finish(EvidenceRound *round, Incident *incident) {
    AUTO(graph_done) Graph graph = graph_below(round->task, &round->resource, &round->readings);
    Readings shown = choose_readings(round, &graph);
    AUTO(node_done) Node root = graph_find_root(&graph);
    /* The incident may have moved to another filesystem while the readings were taken. */
    if (node_is_known(&root) && !resources_differ(&round->resource, &incident->resource))
        node_assign(&incident->root, &root);

    remember_readings(round);
    drop_requests(round);
    return shown;
}

void evidence_round_done(EvidenceRound *round) {
    task_unref(round->task);
    drop_requests(round);
    resource_done(&round->resource);
    readings_done(&round->readings);
    readings_done(&round->earlier);
}
