#include "track/evidence_reader.h"

#include "probe/readers.h"

struct EvidenceReader {
    Pool *probes;
    Incident *incident;
    EvidenceRound round;
    unsigned pending;
    EvidenceDone done; /* NULL once its owner has freed it */
    void *userdata;
};

typedef struct PendingReading {
    EvidenceReader *reader;
    size_t number;
} PendingReading;

static void on_readings(const Readings *readings, void *userdata);

static void destroy(EvidenceReader *reader) {
    evidence_round_done(&reader->round);
    incident_unref(reader->incident);
    free(reader);
}

/* The caller has counted itself as pending, so that a job which ends at once cannot end the round under its feet. */
static void submit_requests_and_release(EvidenceReader *reader) {
    size_t number;
    for (const ReadingRequest *request; reader->done && (request = evidence_round_next(&reader->round, &number));) {
        PendingReading *pending = NEW(PendingReading);
        *pending = (PendingReading){reader, number};
        reader->pending++;
        readers_fetch(reader->probes, request, on_readings, pending);
    }
    if (--reader->pending > 0)
        return;
    if (!reader->done) {
        destroy(reader);
        return;
    }
    HostEvidence evidence = {clock_now(CLOCK_REALTIME), evidence_round_finish(&reader->round, reader->incident)};
    reader->done(evidence, reader->userdata);
}

static void on_readings(const Readings *readings, void *userdata) {
    AUTO(free) PendingReading *pending = userdata;
    evidence_round_answer(&pending->reader->round, pending->number, readings);
    submit_requests_and_release(pending->reader);
}

EvidenceReader *evidence_reader_new(Pool *probes, Incident *incident, EvidenceDone done, void *userdata) {
    EvidenceReader *reader = NEW(EvidenceReader);
    *reader =
        (EvidenceReader){.probes = probes, .incident = incident_ref(incident), .done = done, .userdata = userdata};
    return reader;
}

void evidence_reader_free(EvidenceReader *reader) {
    reader->done = NULL;
    if (reader->pending == 0)
        destroy(reader);
}

bool evidence_reader_is_busy(const EvidenceReader *reader) {
    return reader->pending > 0;
}

void evidence_reader_start(EvidenceReader *reader) {
    assert(reader->pending == 0);
    evidence_round_begin(&reader->round, reader->incident);
    reader->pending = 1;
    submit_requests_and_release(reader);
}
