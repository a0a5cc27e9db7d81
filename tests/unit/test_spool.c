#include "log_entries.h"

#include "store/disk/spool.h"

#define START (20000 * DAY)

static Spool *open_spool(uint64_t max_bytes) {
    Spool *spool = NULL;
    assert_int_equal(spool_open("spool", max_bytes, &spool), 0);
    return spool;
}

/* Returns whether the spool took it. `given` may be NULL. */
static bool put(Spool *spool, uint32_t run, uint64_t seq, Sort sort, bool may_drop, Buffer *given) {
    AUTO(entry_done) LogEntry entry = entry_new(run, seq, START + seq * SEC, sort, 400);
    AUTO(buffer_done) Buffer batch = {0};
    log_entry_append(&entry, &batch);
    size_t taken;
    int r = spool_put(spool, CURSOR(batch.data, batch.length), may_drop, &taken);
    assert_int_equal(r, taken ? 0 : -ENOSPC);
    if (given && taken)
        log_entry_append(&entry, given);
    return taken;
}

static bool take_batch(Spool *spool, Buffer *taken) {
    size_t start = taken->length;
    spool_release(spool, spool_peek(spool, taken));
    Cursor batch = CURSOR(buffer_string(taken) + start, taken->length - start);
    uint32_t run = 0;
    for (LogEntry entry; log_entry_unpack(&batch, &entry); run = entry.run)
        assert_true(run == 0 || entry.run == run);
    return taken->length > start;
}

static void assert_drains_to(Spool *spool, Buffer *taken, const Buffer *given) {
    while (take_batch(spool, taken))
        continue;
    assert_int_equal(taken->length, given->length);
    assert_memory_equal(taken->data, given->data, given->length);
    assert_true(spool_bytes(spool) == 0 && !spool_has_leftovers("spool"));
}

static void test_order_survives_restarts(void **state) {
    (void)state;
    AUTO(spool_free) Spool *spool = open_spool(SPOOL_MAX_BYTES);
    AUTO(buffer_done) Buffer given = {0}, taken = {0}, unreleased = {0};
    scratch_write("spool/state.json", "{}");
    uint64_t seed = 3;
    for (uint64_t seq = 1; seq < 4000; seq++) {
        assert_true(put(spool, 1 + seq / 700, seq, random_below(&seed, 4), false, &given));
        uint64_t dice = random_below(&seed, 400);
        if (dice < 2)
            take_batch(spool, &taken);
        if (dice == 2)
            spool_peek(spool, &unreleased);
        if (dice > 0 && dice < 5) {
            spool_free(spool);
            spool = open_spool(SPOOL_MAX_BYTES);
        }
    }
    assert_true(spool_has_leftovers("spool"));
    assert_drains_to(spool, &taken, &given);
    assert_int_equal(count_files("spool/state.json"), 1);
}

static void test_full_spool_refuses_unless_it_may_drop(void **state) {
    (void)state;
    AUTO(spool_free) Spool *spool = open_spool(50000);
    AUTO(buffer_done) Buffer given = {0}, taken = {0};
    for (uint64_t seq = 1; put(spool, 1, seq, SAMPLE, false, &given);)
        seq++;
    assert_false(put(spool, 1, 1000, INCIDENT, false, &given));
    assert_drains_to(spool, &taken, &given);
}

static void test_full_spool_keeps_incidents_and_onsets(void **state) {
    (void)state;
    AUTO(spool_free) Spool *spool = open_spool(300000);
    for (uint64_t seq = 1; seq <= 3000; seq++) {
        put(spool, 1, seq, seq % 100 == 0 ? INCIDENT : seq % 4 == 0 ? WAIT : SAMPLE, true, NULL);
        assert_true(spool_bytes(spool) <= 300000);
    }
    spool_free(spool);
    spool = open_spool(300000);

    AUTO(buffer_done) Buffer taken = {0};
    while (take_batch(spool, &taken))
        continue;
    const struct Loss *loss = &spool_losses(spool)->by_reason[LOSS_SPOOL];
    uint64_t by_rank[3] = {0}, last = 0, first_wait = 0;
    Cursor cursor = CURSOR(taken.data, taken.length);
    for (LogEntry entry; log_entry_unpack(&cursor, &entry); last = entry.seq) {
        by_rank[entry.rank]++;
        first_wait = !first_wait && entry.rank == RANK_WAIT ? entry.seq : first_wait;
        assert_true(entry.seq > last);
        if (entry.seq > last + 1)
            assert_true(loss->start <= START + (last + 1) * SEC && loss->end >= entry.time - SEC);
    }
    assert_int_equal(by_rank[RANK_INCIDENT], 30);
    assert_true(first_wait == 4 && by_rank[RANK_WAIT] > 200 && by_rank[RANK_ROUTINE] < 60);
    assert_int_equal(by_rank[0] + by_rank[1] + by_rank[2] + loss->records, 3000);
    assert_true(spool_has_leftovers("spool"));
}

static void test_damage_costs_only_the_damaged_entries(void **state) {
    (void)state;
    AUTO(spool_free) Spool *spool = open_spool(SPOOL_MAX_BYTES);
    AUTO(buffer_done) Buffer given = {0}, taken = {0};
    for (uint64_t seq = 1; seq <= 4; seq++)
        put(spool, 1, seq, WAIT, false, seq == 1 || seq == 4 ? NULL : &given);
    AUTO(globfree) glob_t found = {0};
    assert_int_equal(glob("spool/*.lane1", 0, NULL, &found), 0);
    AUTO(close) int fd = open(found.gl_pathv[0], O_WRONLY);
    assert_true(pwrite(fd, "!", 1, 200) == 1 && ftruncate(fd, spool_bytes(spool) - 5) == 0);
    scratch_write("spool/0000000000000001.lane0", "left by another version of the program");
    scratch_write("spool/progress", "junk");

    spool_free(spool);
    spool = open_spool(SPOOL_MAX_BYTES);
    put(spool, 1, 5, WAIT, false, &given);
    assert_drains_to(spool, &taken, &given);
}

static void test_symbolic_link_is_refused(void **state) {
    (void)state;
    Spool *spool;
    assert_true(mkdir("elsewhere", 0700) == 0 && symlink("elsewhere", "spool") == 0);
    assert_true(spool_open("spool", SPOOL_MAX_BYTES, &spool) < 0);
    assert_int_equal(count_files("elsewhere/*"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_order_survives_restarts),
        SCRATCH_TEST(test_full_spool_refuses_unless_it_may_drop),
        SCRATCH_TEST(test_full_spool_keeps_incidents_and_onsets),
        SCRATCH_TEST(test_damage_costs_only_the_damaged_entries),
        SCRATCH_TEST(test_symbolic_link_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
