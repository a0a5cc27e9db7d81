#include "track/evidence_reader.h"

#include "diagnose/evidence_round.h"
#include "probe/readers.h"

struct EvidenceReader {
    Pool *probes;
    Incident *incident;
    EvidenceRound round;
    unsigned pending;
    EvidenceDone done; /* NULL once its owner has freed it */
    void *userdata;
};

static void destroy(EvidenceReader *reader) {
    evidence_round_done(&reader->round);
    incident_unref(reader->incident);
    free(reader);
}

static void on_readings(const Readings *readings, void *userdata) {
    EvidenceReader *reader = userdata;
    evidence_round_add(&reader->round, readings);
    if (--reader->pending > 0)
        return;
    if (!reader->done) {
        destroy(reader);
        return;
    }
    HostEvidence evidence = {clock_now(CLOCK_REALTIME), evidence_round_finish(&reader->round, reader->incident)};
    reader->done(evidence, reader->userdata);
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
    AUTO(reading_request_done) ReadingRequest messages = evidence_round_begin(&reader->round, reader->incident);
    Pool *probes = reader->probes;
    reader->pending = 2;
    readers_fetch(probes, &(ReadingRequest){.kind = READING_LOAD}, on_readings, reader);
    readers_fetch(probes, &messages, on_readings, reader);
}
