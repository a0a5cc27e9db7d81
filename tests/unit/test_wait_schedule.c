#include "track/wait_schedule.h"
#include "world.h"

/* Samples the world's first wait for so long, and lists its events by the second: "0 began, 10 still, ". */
static void expect_events(World *world, usec_t span_us, void (*step)(Task *task), const char *expected) {
    static const char *const names[] = {"began", "changed", "still"};
    AUTO(buffer_done) Buffer text = {0};
    WaitSchedule schedule = {0};
    for (usec_t age_us = 0; age_us <= span_us; age_us += PERIOD_US) {
        if (step)
            step(world->tasks.items[0]);
        sample(world, 1);
        bool refresh = wait_schedule_wants_refresh(&schedule, world->mono);
        assert_false(wait_schedule_wants_refresh(&schedule, world->mono));
        WaitEvent event;
        if (!wait_schedule_advance(&schedule, world->began[0], &world->settings, world->mono, &event))
            continue;
        assert_true(refresh || event != WAIT_STILL);
        buffer_printf(&text, "%u %s, ", (unsigned)(age_us / SEC), names[event]);
    }
    assert_string_equal(buffer_string(&text), expected);
}

static void reminders_double_up_to_an_hour(void **state) {
    add_task(*state, 1, 'D', DISK_STACK);
    expect_events(*state, 4 * HOUR, NULL,
                  "0 began, 10 still, 20 still, 40 still, 80 still, 160 still, 320 still, 640 still, 1280 still, "
                  "2560 still, 5120 still, 8720 still, 12320 still, ");
}

static void change_holder(Task *task) {
    behind(task, task->blocked_by.tid + 2);
}

static void a_wait_that_keeps_changing_is_told_less_often(void **state) {
    add_task(*state, 1, 'D', DIRECTORY_LOCK_STACK);
    expect_events(
        *state, 78 * SEC, change_holder,
        "0 began, 2 changed, 4 changed, 6 changed, 8 changed, 10 changed, 12 changed, 14 changed, 16 changed, "
        "18 changed, 20 changed, 22 changed, 24 changed, 26 changed, 28 changed, 40 changed, 42 changed, "
        "44 changed, 46 changed, 48 changed, ");
}

static void a_holder_gets_no_reminder(void **state) {
    add_task(*state, 1, 'S', "do_nanosleep");
    behind(add_task(*state, 2, 'D', DIRECTORY_LOCK_STACK), 1);
    expect_events(*state, HOUR, NULL, "0 began, ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORLD_TEST(reminders_double_up_to_an_hour),
        WORLD_TEST(a_wait_that_keeps_changing_is_told_less_often),
        WORLD_TEST(a_holder_gets_no_reminder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
