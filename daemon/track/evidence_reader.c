#include "track/evidence_reader.h"

#include "host/host_files.h"
#include "probe/readers.h"
#include "probe/resource_query.h"

#define TIMEOUT_US (1 * SEC)

static int run_source(Job *job);

static bool concerns_a_device(Cause cause, const Resource *resource) {
    return resource->device ? cause != CAUSE_FS_FROZEN : !resource->source && cause_in(cause, TRAIT_AWAITS_REQUESTS);
}

static bool concerns_nfs(Cause cause, const Resource *resource) {
    (void)cause;
    return resource->fstype && startswith(resource->fstype, "nfs");
}

static bool concerns_fuse(Cause cause, const Resource *resource) {
    (void)cause;
    return resource->mount && resource->fstype && startswith(resource->fstype, "fuse");
}

/* In the order of their facts. Each is a kind of job of its own, since each can sleep on something else. */
static const struct Source {
    const char *name;
    EvidenceSource read;
    bool (*applies)(Cause cause, const Resource *resource); /* NULL for always */
    JobKind kind;
} sources[] = {
    {"device", evidence_of_device, concerns_a_device, {run_source, TIMEOUT_US, 0}},
    {"nfs", evidence_of_nfs, concerns_nfs, {run_source, TIMEOUT_US, 0}},
    {"fuse", evidence_of_fuse, concerns_fuse, {run_source, TIMEOUT_US, 0}},
    {"kernel", evidence_of_messages, NULL, {run_source, TIMEOUT_US, 0}},
    {"load", evidence_of_host, NULL, {run_source, TIMEOUT_US, 0}},
};

typedef struct Reading {
    EvidenceReader *reader;
    EvidenceMemory memory;
    HostEvidence facts;
} Reading;

struct EvidenceReader {
    Pool *pool;
    Reading readings[ELEMENTS(sources)];
    unsigned pending;
    bool freed; /* by its owner, while jobs were under way */
    EvidenceDone done;
    void *userdata;
};

typedef struct Request {
    size_t source;
    EvidenceMemory memory;
    Cause cause;
    pid_t pid;
    usec_t onset_mono;
} Request;

static int run_source(Job *job) {
    Request request;
    if (!cursor_copy(&job->request, &request, sizeof(request)))
        return -EINVAL;
    EvidenceQuery query = {HOST_ROOT, request.cause, {0}, request.pid, request.onset_mono, clock_now(CLOCK_MONOTONIC)};
    char **members[] = {&query.resource.mount, &query.resource.source, &query.resource.device};
    FOREACH(member, members, ELEMENTS(members))
        **member = (char *)cursor_string(&job->request);

    AUTO(facts_done) HostEvidence facts = {0};
    sources[request.source].read(&query, &request.memory, &facts);
    request.memory.read_mono = query.now_mono;
    AUTO(buffer_done) Buffer part = {0};
    buffer_append(&part, &request.memory, sizeof(request.memory));
    for (size_t i = 0; i < facts.names.count; i++) {
        buffer_pack_string(&part, facts.names.items[i]);
        buffer_pack_string(&part, facts.texts.items[i]);
    }
    return job_send_part(job, &part, NULL, 0);
}

static void on_part(JobPart *sent, void *userdata) {
    Cursor *part = &sent->bytes;
    Reading *reading = userdata;
    cursor_copy(part, &reading->memory, sizeof(reading->memory));
    for (const char *name, *text; (name = cursor_string(part)) && (text = cursor_string(part));)
        facts_add(&reading->facts, name, text);
}

static void release(EvidenceReader *reader) {
    if (--reader->pending > 0)
        return;
    AUTO(facts_done) HostEvidence all = {.time = clock_now(CLOCK_REALTIME)};
    FOREACH(reading, reader->readings, ELEMENTS(reader->readings)) {
        for (size_t i = 0; i < reading->facts.names.count; i++)
            facts_add(&all, reading->facts.names.items[i], reading->facts.texts.items[i]);
        facts_done(&reading->facts);
    }
    if (reader->freed)
        free(reader);
    else
        reader->done(&all, reader->userdata);
}

static void on_done(int result, void *userdata) {
    Reading *reading = userdata;
    if (result < 0 && result != -ECANCELED) {
        AUTO(free) char *text = xasprintf("not read: %s", pool_strerror(result));
        facts_add(&reading->facts, sources[reading - reading->reader->readings].name, text);
    }
    release(reading->reader);
}

void evidence_fetch(EvidenceReader *reader, Cause cause, const Resource *resource, pid_t pid, usec_t onset,
                    EvidenceDone done, void *userdata) {
    reader->done = done;
    reader->userdata = userdata;
    reader->pending = 1;
    usec_t onset_mono = usec_between(usec_between(onset, clock_now(CLOCK_REALTIME)), clock_now(CLOCK_MONOTONIC));
    uint64_t subject = hash_string(hash_string(HASH_SEED, resource->source), resource->device);

    for (size_t i = 0; i < ELEMENTS(sources); i++) {
        Reading *reading = &reader->readings[i];
        if (sources[i].applies && !sources[i].applies(cause, resource))
            continue;
        if (sources[i].applies && reading->memory.subject != subject)
            reading->memory = (EvidenceMemory){.subject = subject};

        AUTO(buffer_done) Buffer request = {0};
        buffer_append(&request, &(Request){i, reading->memory, cause, pid, onset_mono}, sizeof(Request));
        buffer_pack_string(&request, resource->mount);
        buffer_pack_string(&request, resource->source);
        buffer_pack_string(&request, resource->device);
        reader->pending++;
        pool_submit(reader->pool, &(JobOrder){.kind = &sources[i].kind,
                                              .request = &request,
                                              .on_part = on_part,
                                              .on_done = on_done,
                                              .userdata = reading});
    }
    release(reader);
}

EvidenceReader *evidence_reader_new(Pool *probes) {
    EvidenceReader *reader = NEW(EvidenceReader);
    reader->pool = probes;
    FOREACH(reading, reader->readings, ELEMENTS(reader->readings))
        reading->reader = reader;
    return reader;
}

void evidence_reader_free(EvidenceReader *reader) {
    if (reader && reader->pending > 0)
        reader->freed = true;
    else
        free(reader);
}
