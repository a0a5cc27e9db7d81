#include "diagnose/explanation.h"
#include "diagnose/sleep_marks.h"
#include "diagnose/starvation.h"
#include "present/explanation_words.h"
#include "probe/sleep/async_io.h"
#include "unit.h"

#define AFTER_US (10 * SEC)

typedef struct Scene {
    Sample sample;
    Sleeps sleeps;
} Scene;

static void scene_done_cleanup(Scene *scene) {
    sample_done(&scene->sample);
    sleeps_done(&scene->sleeps);
}

static Task *add(Scene *scene, pid_t tid, char state, usec_t asleep_us) {
    AUTO(task_unref) Task *task = task_new();
    task->pid = task->tid = tid;
    task->state = state;
    task->comm = xstrdup("task");
    task->sched.asleep_us = asleep_us;
    task_list_add(&scene->sample.tasks, task);
    return scene->sample.tasks.items[scene->sample.tasks.count - 1];
}

static Task *add_sleeper(Scene *scene, pid_t tid, Cause cause, SleepNeed need, pid_t holder, Certainty certainty) {
    sleeps_add(
        &scene->sleeps,
        &(Sleep){
            .thread = {tid, tid}, .cause = cause, .need = need, .holder = {holder, holder}, .certainty = certainty});
    sleeps_sort(&scene->sleeps);
    return add(scene, tid, 'S', DAY);
}

static Task *add_lock_waiter(Scene *scene, pid_t tid, pid_t holder) {
    return add_sleeper(scene, tid, CAUSE_FILE_LOCK, NEED_TO_GO_ON, holder, CERTAINTY_MEASURED);
}

static unsigned mark(Scene *scene, bool explains_all) {
    AUTO(troubles_done) Troubles troubles = troubles_find(&scene->sample, NULL, 0, AFTER_US / 5);
    return sleeps_mark(&scene->sleeps, &troubles, &(SleepRules){AFTER_US / 5, AFTER_US, explains_all},
                       &scene->sample.tasks);
}

static void a_victim_has_waited_no_longer_than_its_holder(void **state) {
    (void)state;
    AUTO(scene_done) Scene scene = {0};
    add(&scene, 1, 'D', 30 * SEC);
    Task *shell = add_sleeper(&scene, 2, CAUSE_PROCESS_WAIT, NEED_NOTHING, 1, CERTAINTY_MEASURED);
    Task *standby = add_lock_waiter(&scene, 3, 2);
    assert_int_equal(mark(&scene, false), 1);
    assert_true(task_is_blocked(standby));
    assert_int_equal(standby->sched.asleep_us, 30 * SEC);
    assert_false(task_is_blocked(shell));
    assert_int_equal(shell->blocked_by.tid, 1);
}

static void a_brief_wait_or_one_that_has_woken_has_no_victim(void **state) {
    (void)state;
    AUTO(scene_done) Scene scene = {0};
    add(&scene, 1, 'D', SEC);
    Task *behind_brief = add_lock_waiter(&scene, 2, 1);
    add(&scene, 3, 'D', MINUTE);
    add_lock_waiter(&scene, 4, 3)->sched.switches++;
    assert_int_equal(mark(&scene, false), 0);
    assert_int_equal(behind_brief->blocked_by.tid, 0);
    tasks_drop_bystanders(&scene.sample.tasks, true);
    assert_int_equal(scene.sample.tasks.count, 2);
}

static void a_reader_that_was_idle_long_before_is_no_victim(void **state) {
    (void)state;
    AUTO(scene_done) Scene scene = {0};
    add(&scene, 1, 'D', MINUTE);
    Task *logger = add_sleeper(&scene, 2, CAUSE_PIPE, NEED_DATA, 1, CERTAINTY_MEASURED);
    Task *gzip = add_sleeper(&scene, 3, CAUSE_PIPE, NEED_DATA, 1, CERTAINTY_MEASURED);
    gzip->sched.asleep_us = MINUTE + SEC;
    mark(&scene, false);
    assert_false(task_is_blocked(logger));
    assert_true(task_is_blocked(gzip));
}

static void a_stopped_task_has_victims_only_behind_a_lock(void **state) {
    (void)state;
    AUTO(scene_done) Scene scene = {0};
    add(&scene, 1, 'T', MINUTE);
    Task *writer = add_sleeper(&scene, 2, CAUSE_PIPE, NEED_TO_GO_ON, 1, CERTAINTY_MEASURED);
    Task *waiter = add_lock_waiter(&scene, 3, 2);
    Task *feeder = add_sleeper(&scene, 4, CAUSE_PIPE, NEED_TO_GO_ON, 3, CERTAINTY_MEASURED);
    assert_int_equal(mark(&scene, false), 2);
    assert_false(task_is_blocked(writer));
    assert_true(task_is_blocked(waiter) && task_is_blocked(feeder));
    assert_int_equal(writer->blocked_by.tid, 1);
}

static void only_a_certain_cycle_is_a_wait(void **state) {
    (void)state;
    for (Certainty certainty = CERTAINTY_LIKELY; certainty <= CERTAINTY_MEASURED; certainty++) {
        AUTO(scene_done) Scene scene = {0};
        for (pid_t tid = 1; tid < 100; tid++)
            add_lock_waiter(&scene, tid, tid + 1);
        add_sleeper(&scene, 100, CAUSE_PIPE, NEED_TO_GO_ON, 1, certainty);
        assert_int_equal(mark(&scene, false), certainty == CERTAINTY_MEASURED ? 100 : 0);
    }
}

static void a_long_chain_is_told_by_its_ends(void **state) {
    (void)state;
    AUTO(scene_done) Scene scene = {0};
    for (pid_t tid = 1; tid < 20; tid++)
        add_lock_waiter(&scene, tid, tid + 1);
    add(&scene, 20, 'T', MINUTE);
    mark(&scene, true);
    AUTO(explanation_done) Explanation explanation = {0};
    assert_int_equal(explanation_make(&scene.sample.tasks, &(IncidentList){0}, &scene.sleeps, 1, &explanation), 0);
    assert_int_equal(explanation.path.count, 20);
    AUTO(buffer_done) Buffer text = {0};
    words_explanation(&text, &explanation);
    assert_true(endswith(text.data,
                         "held by task[6], and so on through 12 more to task[19], which waits for a file lock "
                         "held by task[20], which is stopped."));
}

/* A task of the first unit that gets this share of a CPU, beside one of `other_unit` that gets the rest. */
static Cause cause_after_running(double share, uint64_t other_unit, double throttled_share) {
    AUTO(starvation_done) Starvation starvation = {.span_us = AFTER_US / 2};
    Cause cause = CAUSE_UNKNOWN;
    for (usec_t now = SEC; now < 3 * AFTER_US; now += 2 * SEC) {
        AUTO(scene_done) Scene scene = {.sample = {.time = DAY + now, .time_mono = now}};
        for (pid_t tid = 1; tid <= 2; tid++) {
            Task *task = add(&scene, tid, 'R', 0);
            task->cpu_us = task->sched.user_us = (usec_t)((double)now * (tid == 1 ? share : 1 - share));
            task->sched.queued_us = now - task->cpu_us;
        }
        starvation_mark(&starvation, &scene.sample);
        StarvationClue clue = {1, 1, now, (usec_t)((double)now * throttled_share), "/api"};
        starvation_take_clue(&starvation, &clue);
        starvation_take_clue(&starvation, &(StarvationClue){.tid = 2, .owner = other_unit});
        const Task *task = scene.sample.tasks.items[0];
        cause = task->cause;
        assert_true(cause == CAUSE_UNKNOWN || now > AFTER_US);
        assert_true(cause == CAUSE_UNKNOWN || streq(task->cpu_limit, throttled_share > 0.1 ? "/api" : NULL));
    }
    return cause;
}

static void starvation_depends_on_who_takes_the_time(void **state) {
    (void)state;
    assert_int_equal(cause_after_running(0.5, 2, 0), CAUSE_UNKNOWN);
    assert_int_equal(cause_after_running(0.25, 1, 0), CAUSE_UNKNOWN);
    assert_int_equal(cause_after_running(0.25, 2, 0), CAUSE_CPU_WAIT);
    assert_int_equal(cause_after_running(0.05, 1, 0), CAUSE_CPU_WAIT);
    assert_int_equal(cause_after_running(0.05, 1, 0.01), CAUSE_CPU_WAIT);
    assert_int_equal(cause_after_running(0.5, 1, 0.5), CAUSE_CPU_WAIT);
    assert_int_equal(cause_after_running(0.9, 1, 0.15), CAUSE_UNKNOWN);
}

static void a_ring_tells_polls_from_other_requests(void **state) {
    (void)state;
    unsigned open, polling;
    assert_true(ring_count_requests(
        "SqHead:\t1\nCachedSqHead:\t1\nCqTail:\t4294967294\nPollList:\n  op=22, task_works=0\n", &open, &polling));
    assert_int_equal(open, 3);
    assert_int_equal(polling, 1);
    assert_false(ring_count_requests("SqHead:\t1\nCqTail:\t70\n", &open, &polling));
    assert_false(ring_count_requests("UserFiles:\t0\nPollList:\n", &open, &polling));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_victim_has_waited_no_longer_than_its_holder),
        cmocka_unit_test(a_brief_wait_or_one_that_has_woken_has_no_victim),
        cmocka_unit_test(a_reader_that_was_idle_long_before_is_no_victim),
        cmocka_unit_test(a_stopped_task_has_victims_only_behind_a_lock),
        cmocka_unit_test(only_a_certain_cycle_is_a_wait),
        cmocka_unit_test(a_long_chain_is_told_by_its_ends),
        cmocka_unit_test(starvation_depends_on_who_takes_the_time),
        cmocka_unit_test(a_ring_tells_polls_from_other_requests),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
