/* What a recorder reads back after a crash: the ends of a log file, the spool and the state file. Every reader gets
 * every input. */
#include "recorder/state.h"
#include "scratch.h"
#include "store/disk/log_tail.h"
#include "store/disk/spool.h"

static void repair_log(const char *data, size_t size) {
    AUTO(close) int fd = scratch_write("log", data, size);
    LogMark first, last, trimmed;
    assert(log_tail_holds_records(fd) >= 0 && log_tail_first_mark(fd, &first) == 0);
    assert(log_tail_last_mark(fd, size, &last) == 0);

    /* Only the unfinished line goes, and it never counted as written. */
    const char *newline = memrchr(data, '\n', size);
    uint64_t whole = size;
    assert(log_tail_trim(fd, &whole) == 0 && whole == (newline ? (size_t)(newline + 1 - data) : 0));
    assert(lseek(fd, 0, SEEK_END) == (off_t)whole && log_tail_last_mark(fd, whole, &trimmed) == 0);
    assert(trimmed.known == last.known && trimmed.run == last.run && trimmed.seq == last.seq);

    /* The next entry is the input from its second line on, so the file has all of it but an unfinished line. */
    const char *next = newline ? (const char *)memchr(data, '\n', size) + 1 : data;
    size_t before = next - data, overlap;
    assert(log_tail_overlap(fd, whole, &(Buffer){.data = (char *)next, .length = size - before}, &overlap) == 0);
    assert(overlap <= MIN(whole, size - before) && overlap >= whole - before);
    assert(memcmp(data + whole - overlap, next, overlap) == 0);
}

static Spool *open_spool(void) {
    Spool *spool = NULL;
    assert(spool_open(scratch_folder(), SPOOL_MAX_BYTES, &spool) == 0);
    return spool;
}

/* Appends the entries at the start of a batch, as the spool packs them. */
static void repack(Cursor batch, Buffer *out) {
    for (LogEntry entry; log_entry_unpack(&batch, &entry);)
        log_entry_append(&entry, out);
}

/* A replay has to end, give only whole entries and leave no segment. */
static Buffer replay(void) {
    AUTO(spool_free) Spool *spool = open_spool();
    Buffer all = {0};
    for (size_t before = SIZE_MAX; all.length != before;) {
        before = all.length;
        spool_release(spool, spool_peek(spool, &all));
    }
    AUTO(buffer_done) Buffer whole = {0};
    repack(CURSOR(buffer_string(&all), all.length), &whole);
    spool_set_losses(spool, &(Losses){0});
    assert(whole.length == all.length && spool_bytes(spool) == 0 && !spool_has_leftovers(scratch_folder()));
    return all;
}

static void replay_as_files(const char *data, size_t size) {
    close(scratch_write("progress", data, size));
    close(scratch_write("0000000000000001.lane0", data, size));
    close(scratch_write("0000000000000002.lane3", data + size / 2, size - size / 2));
    assert(spool_has_leftovers(scratch_folder()));
    AUTO(buffer_done) Buffer found = replay();
    assert(found.length <= 2 * size);
}

/* A fuzzer rarely gets past a checksum, so the spool itself writes the frames here. */
static void replay_as_entries(const char *data, size_t size) {
    close(scratch_write("progress", "", 0));
    Spool *spool = open_spool();
    size_t taken;
    assert(spool_put(spool, CURSOR(data, size), false, &taken) == 0);
    spool_free(spool);

    AUTO(buffer_done) Buffer expected = {0}, found = replay();
    repack(CURSOR(data, size), &expected);
    assert(found.length == expected.length &&
           memcmp(buffer_string(&found), buffer_string(&expected), found.length) == 0);
}

/* What was read can be passed on whole, as `kstacks now` and a restarted recorder do. */
static void take_over_state(const char *data, size_t size) {
    AUTO(state_done) State state = {0}, again = {0};
    if (state_decode(data, size, &state) < 0)
        return;
    FOREACH(wait, state.handover.waits, state.handover.wait_count)
        assert(wait->tid > 0 && wait->cause < CAUSE_COUNT);
    AUTO(buffer_done) Buffer text = {0};
    state_encode(&state, &text);
    assert(state_decode(text.data, text.length, &again) == 0);
    assert(again.handover.wait_count == state.handover.wait_count &&
           again.handover.incident_count == state.handover.incident_count);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const char *data = (const char *)bytes;
    repair_log(data, size);
    replay_as_files(data, size);
    replay_as_entries(data, size);
    take_over_state(data, size);
    return 0;
}
