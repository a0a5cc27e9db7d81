/* The length of a sleep by the scheduler's clocks, and the spans in which a scan looks for sleepers. */
#include "unit.h"

#include "scan/sleep_clocks.h"
#include "track/lookout.h"

static struct sleep_clocks clocks_of(usec_t since_left_us, usec_t since_arrived_us, usec_t run_us, usec_t lost_us) {
    return (struct sleep_clocks){since_left_us * 1000, since_arrived_us * 1000, run_us * 1000, lost_us * 1000};
}

static usec_t length_us(usec_t since_left_us, usec_t since_arrived_us, usec_t run_us, usec_t lost_us) {
    struct sleep_clocks clocks = clocks_of(since_left_us, since_arrived_us, run_us, lost_us);
    return sleep_length_ns(&clocks) / 1000;
}

static void a_sleep_is_timed_by_both_clocks(void **state) {
    (void)state;
    /* It ran for 2 s from 62 s ago, and the task clock has lost 5 s since. */
    assert_in_range(length_us(55 * SEC, 62 * SEC, 2 * SEC, 100 * SEC), 59800 * MSEC, 60 * SEC);
    /* A real-time task, whose last run is not measured, on a CPU that has lost nothing. */
    assert_int_equal(length_us(60 * SEC, 90 * SEC, 0, 0), 60 * SEC);
    assert_int_equal(length_us(60 * SEC, 62 * SEC, 500 * SEC, 9 * SEC), 60 * SEC);
    /* Clocks that disagree. */
    assert_int_equal(length_us(60 * SEC, 30 * SEC, 0, 0), 0);
    assert_int_equal(length_us(-SEC, SEC, 0, 0), 0);
    assert_int_equal(length_us(0, 0, 0, 0), 0);
}

static void stolen_time_is_shared_out_by_length(void **state) {
    (void)state;
    assert_int_equal(length_us(120 * MSEC, 150 * MSEC, 30 * MSEC, 70 * SEC), 120 * MSEC);
    /* As read in a virtual machine that lost its CPU for most of a wait of 31.7 ms. */
    assert_in_range(length_us(3525, 31713, 32, 70 * SEC), 31 * MSEC, 31713);
    /* Most of this loss belongs to a long run. */
    assert_in_range(length_us(10 * MSEC, 2 * SEC, 990 * MSEC, 70 * SEC), 18 * MSEC, 20 * MSEC);
    /* After a renice, a run of a second counts as one of 30 us. */
    assert_int_equal(length_us(MSEC, SEC, 30, 0), MSEC);
    assert_int_equal(length_us(MSEC, SEC, 30, 70 * SEC), MSEC);
    assert_int_equal(length_us(20 * MSEC, 320 * MSEC, 30, 70 * SEC), 20 * MSEC);
    assert_int_equal(length_us(200 * MSEC, 500 * MSEC, 30, 70 * SEC), 200 * MSEC);
    assert_int_equal(length_us(MSEC, 30 * MSEC, 30, 70 * SEC), MSEC);
    /* The count of a real-time task's run never restarts. */
    assert_int_equal(length_us(120 * MSEC, 150 * MSEC, 500 * SEC, 70 * SEC), 120 * MSEC);
}

static void a_move_to_another_cpu_changes_no_length(void **state) {
    (void)state;
    /* It ran for 2 ms and has slept for 300 ms, on a CPU that has lost 70 s. */
    const uint64_t now_ns = HOUR * 1000, left_ns[] = {(HOUR - 70 * SEC - 300 * MSEC) * 1000, 0};
    FOREACH(left, left_ns, ELEMENTS(left_ns)) {
        struct sleep_clocks clocks = clocks_of(0, 302 * MSEC, 2 * MSEC, 70 * SEC);
        sleep_clocks_set_left(&clocks, now_ns, *left);
        assert_int_equal(sleep_length_ns(&clocks) / 1000, 300 * MSEC);
    }
}

/* The span of sleepers that a scan is asked for, when so much time has passed since the one before. */
static SleeperOptions prepare_after(Lookout *lookout, usec_t passed_us) {
    usec_t *moments[] = {&lookout->round_mono, &lookout->counted_round_mono, &lookout->full_round_mono};
    FOREACH(moment, moments, ELEMENTS(moments))
        **moment = **moment ? **moment - passed_us : 0;
    ScanOptions options = {0};
    lookout_prepare(lookout, NULL, &options);
    return options.sleepers;
}

static void a_late_or_failed_scan_loses_no_sleeper(void **state) {
    (void)state;
    const Settings settings = {.after_us = SEC, .capture.states = STATE_D};
    Lookout lookout = {.settings = &settings, .async.is_reading = true};
    Sample sample = {0};
    prepare_after(&lookout, 0);
    assert_int_equal(prepare_after(&lookout, SEC).most_us, USEC_NEVER);
    lookout_take(&lookout, &sample, NULL);

    assert_in_range(prepare_after(&lookout, SEC).most_us, 1200 * MSEC, USEC_NEVER - 1);
    assert_in_range(prepare_after(&lookout, SEC).most_us, 2200 * MSEC, USEC_NEVER - 1);
    lookout.round_due_mono = lookout.round_mono - 1;
    lookout_take(&lookout, &sample, NULL);
    assert_in_range(prepare_after(&lookout, SEC).most_us, 3200 * MSEC, USEC_NEVER - 1);

    lookout.round_due_mono += HOUR;
    lookout_take(&lookout, &sample, NULL);
    assert_int_equal(lookout.counted_round_mono, lookout.round_mono);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sleep_is_timed_by_both_clocks),
        cmocka_unit_test(stolen_time_is_shared_out_by_length),
        cmocka_unit_test(a_move_to_another_cpu_changes_no_length),
        cmocka_unit_test(a_late_or_failed_scan_loses_no_sleeper),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
