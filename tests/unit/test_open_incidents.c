#include "helper/pool.h"
#include "recorder/state.h"
#include "world.h"

#define UNTIL_STUCK (1 + AFTER_US / PERIOD_US)

static void an_incident_has_onset_peak_and_recovery(void **state) {
    World *world = *state;
    on_mount(add_task(world, 20, 'D', NFS_STACK), "nas1:/export", "/mnt/a");
    sample(world, UNTIL_STUCK - 1);
    assert_int_equal(open_count(world), 0);
    sample(world, 1);
    assert_string_equal(the_incident(world)->summary, "NFS server nas1 is not answering (/mnt, nas1:/export).");
    assert_null(the_incident(world)->culprit);

    for (pid_t tid = 1; tid <= 3; tid++)
        behind(add_task(world, tid, 'D', DIRECTORY_LOCK_STACK), 20);
    sample(world, 2);
    FOREACH(task, world->tasks.items, world->tasks.count)
        (*task)->state = 0;
    sample(world, 1);

    assert_int_equal(world->closed.count, 1);
    const Incident *incident = world->closed.items[0];
    assert_int_equal(incident->cause, CAUSE_NFS);
    assert_int_equal(incident->start, EPOCH_US + HOUR + PERIOD_US);
    assert_int_equal(incident->end, EPOCH_US + world->mono);
    assert_int_equal(incident->peak_tasks, 4);
    assert_int_equal(incident->first_tid, 20);
    assert_int_equal(incident->culprit->tid, 20);
}

static void it_outlasts_the_task_that_opened_it(void **state) {
    World *world = *state;
    Task *first = on_mount(add_task(world, 20, 'D', NFS_STACK), "nas1:/export", NULL);
    sample(world, UNTIL_STUCK);
    on_mount(add_task(world, 21, 'D', NFS_STACK), "nas1:/export", NULL);
    sample(world, 1);
    first->state = 0;
    sample(world, 20);
    assert_int_equal(world->closed.count, 0);
    assert_int_equal(the_incident(world)->first_tid, 20);
}

static void waits_that_begin_after_the_stall_do_not_prolong_it(void **state) {
    World *world = *state;
    on_mount(add_task(world, 100, 'D', NFS_STACK), "nas1:/export", NULL);
    sample(world, UNTIL_STUCK);
    /* From here on some task has always been waiting for a few samples, and none for long. */
    for (size_t i = 1; i <= 20; i++) {
        on_mount(add_task(world, (pid_t)i, 'D', NFS_STACK), "nas1:/export", NULL);
        if (i >= 3)
            world->tasks.items[i - 3]->state = 0;
        sample(world, 1);
        assert_int_equal(open_count(world), i < 5);
    }
}

static void unrelated_stalls_stay_apart(void **state) {
    on_mount(add_task(*state, 1, 'D', NFS_STACK), "nas1:/export", NULL);
    on_mount(add_task(*state, 2, 'D', NFS_STACK), "nas2:/export", NULL);
    on_mount(add_task(*state, 3, 'D', DISK_STACK), "/dev/sda1", NULL);
    add_task(*state, 4, 'D', VFORK_STACK)->unit = xstrdup("a.service");
    add_task(*state, 5, 'D', VFORK_STACK)->unit = xstrdup("b.service");
    sample(*state, UNTIL_STUCK);
    assert_int_equal(open_count(*state), 5);
}

static void a_stall_whose_resource_comes_late_leaves_the_other_one(void **state) {
    World *world = *state;
    on_mount(add_task(world, 1, 'D', NFS_STACK), "nas1:/export", NULL);
    sample(world, UNTIL_STUCK);
    add_task(world, 2, 'D', PAGE_STACK);
    sample(world, 1);
    on_mount(waits_first(world->waits)->next->task, "/dev/mapper/data", NULL);
    sample(world, UNTIL_STUCK);
    assert_int_equal(open_count(world), 2);
    assert_int_equal(cases_first(world->cases)->incident->blocked_tasks, 1);
    assert_string_equal(cases_first(world->cases)->next->incident->resource.source, "/dev/mapper/data");
}

static void the_layers_of_one_disk_are_one_incident(void **state) {
    on_mount(add_task(*state, 1, 'D', PAGE_STACK), "/dev/sda1", NULL);
    on_mount(add_task(*state, 2, 'D', DISK_STACK), "/dev/sda1", NULL);
    add_task(*state, 3, 'D', "wb_wait_for_completion sync_inodes_sb ksys_sync");
    on_mount(add_task(*state, 4, 'D', "no_rule_knows_this vfs_write"), "/dev/sda1", NULL);
    sample(*state, UNTIL_STUCK);
    assert_int_equal(the_incident(*state)->cause, CAUSE_BLOCK_IO);
    assert_int_equal(the_incident(*state)->peak_tasks, 4);
}

static void a_slow_task_with_no_resource_claims_no_stall(void **state) {
    Task *slow = add_task(*state, 1, 'D', NFS_STACK);
    for (unsigned i = 0; i < 3 * UNTIL_STUCK; i++) {
        if (i == UNTIL_STUCK)
            on_mount(add_task(*state, 2, 'D', NFS_STACK), "nas1:/export", NULL);
        slow->sched.switches += 100;
        sample(*state, 1);
    }
    assert_int_equal(open_count(*state), 2);
    assert_null(task_list_find(&cases_first(((World *)*state)->cases)->incident->tasks, 2));
}

static void a_sleeping_holder_is_the_culprit_but_no_victim(void **state) {
    add_task(*state, 9, 'S', "do_nanosleep");
    behind(add_task(*state, 1, 'D', DIRECTORY_LOCK_STACK), 9);
    behind(add_task(*state, 2, 'D', "path_openat do_filp_open"), 9);
    sample(*state, UNTIL_STUCK);
    assert_int_equal(the_incident(*state)->cause, CAUSE_INODE_LOCK);
    assert_int_equal(the_incident(*state)->culprit->tid, 9);
    assert_int_equal(the_incident(*state)->peak_tasks, 2);
    assert_int_equal(the_incident(*state)->tasks.count, 3);
}

static void a_cycle_is_a_deadlock(void **state) {
    behind(add_task(*state, 1, 'D', DIRECTORY_LOCK_STACK), 2);
    behind(add_task(*state, 2, 'D', DIRECTORY_LOCK_STACK), 3);
    behind(add_task(*state, 3, 'D', "do_mprotect_pkey"), 2);
    sample(*state, UNTIL_STUCK);
    assert_true(the_incident(*state)->deadlock);
    assert_int_equal(the_incident(*state)->peak_tasks, 3);
    assert_int_equal(the_incident(*state)->culprit->tid, 2);
    assert_non_null(strstr(the_incident(*state)->summary, "Deadlock"));
}

static void a_holder_is_inferred_and_marked_likely(void **state) {
    on_mount(add_task(*state, 1, 'D', NFS_STACK), "nas1:/export", "/mnt/other/a");
    on_mount(add_task(*state, 2, 'D', NFS_STACK), "nas1:/export", "/mnt/dir/a");
    on_mount(add_task(*state, 3, 'D', DIRECTORY_LOCK_STACK), "nas1:/export", "/mnt/dir/b");
    sample(*state, UNTIL_STUCK);
    const Task *waiter = task_list_find(&the_incident(*state)->tasks, 3);
    assert_int_equal(waiter->blocked_by.tid, 2);
    assert_int_equal(waiter->blocked_by.certainty, CERTAINTY_LIKELY);
}

static void thousands_are_one_and_the_odd_one_stays(void **state) {
    for (pid_t tid = 1; tid <= 5000; tid++)
        on_mount(add_task(*state, tid, 'D', tid == 4999 ? PAGE_STACK : NFS_STACK), "nas1:/export", NULL);
    sample(*state, UNTIL_STUCK + 2);
    const Incident *incident = the_incident(*state);
    assert_int_equal(incident->peak_tasks, 5000);
    assert_int_equal(incident->tasks.count + incident->tasks_omitted, 5000);
    assert_true(incident->tasks_omitted > 0);
    assert_non_null(task_list_find(&incident->tasks, 4999));
}

static void a_late_resource_keeps_the_incident(void **state) {
    World *world = *state;
    add_task(world, 1, 'D', NFS_STACK);
    sample(world, UNTIL_STUCK);
    on_mount(waits_first(world->waits)->task, "nas1:/export", NULL);
    sample(world, 1);
    assert_int_equal(world->closed.count, 0);
    assert_string_equal(the_incident(world)->resource.source, "nas1:/export");
}

static void a_stack_that_is_still_to_be_read_holds_the_incident_back(void **state) {
    Task *task = add_task(*state, 1, 'D', "");
    stack_unref(TAKE_PTR(task->kernel_stack));
    task->sched.stack_unread = true;
    sample(*state, UNTIL_STUCK + 1);
    assert_int_equal(open_count(*state), 0);
    task->sched.stack_unread = false;
    sample(*state, 1);
    assert_int_equal(the_incident(*state)->cause, CAUSE_UNKNOWN);
}

static void ignore_rules_raise_nothing(void **state) {
    World *world = *state;
    world->settings.ignore = (IgnoreSettings){{1, {"task1*"}}, {1, {"backup.*"}}, CAUSE_BIT(CAUSE_NFS)};
    add_task(world, 10, 'D', VFORK_STACK);
    add_task(world, 2, 'D', DISK_STACK)->unit = xstrdup("backup.service");
    add_task(world, 3, 'D', NFS_STACK);
    behind(add_task(world, 4, 'D', DIRECTORY_LOCK_STACK), 3);
    sample(world, UNTIL_STUCK);
    assert_int_equal(open_count(world), 0);
    world->settings.ignore = (IgnoreSettings){0};
    sample(world, 1);
    assert_int_equal(open_count(world), 3);
}

/* Through the state file, as a restart does it. */
static void restart(World *world) {
    AUTO(state_done) State saved = {0}, loaded = {0};
    *ARRAY_PUSH(saved.incidents, saved.incident_count) = case_describe(cases_first(world->cases));
    *ARRAY_PUSH(saved.waits, saved.wait_count) = waits_describe(world->waits, waits_first(world->waits));
    AUTO(buffer_done) Buffer text = {0};
    state_encode(&saved, &text);
    assert_int_equal(state_decode(text.data, text.length, &loaded), 0);

    world->mono += MINUTE;
    start_recorder(world, 2);
    waits_inherit(world->waits, loaded.waits, loaded.wait_count);
    cases_inherit(world->cases, loaded.incidents, loaded.incident_count, false);
}

static void an_id_survives_a_restart_only_with_its_wait(void **state) {
    World *world = *state;
    Task *task = add_task(world, 1, 'D', DISK_STACK);
    sample(world, UNTIL_STUCK);
    KnownIncident before = case_describe(cases_first(world->cases));
    restart(world);
    sample(world, 1);
    assert_string_equal(the_incident(world)->id, before.id);
    assert_int_equal(the_incident(world)->start, before.start);

    restart(world);
    task->sched.switches++;
    sample(world, UNTIL_STUCK);
    assert_string_not_equal(the_incident(world)->id, before.id);
    sample(world, 2 * UNTIL_STUCK);
    assert_int_equal(world->closed.count, 1);
    assert_string_equal(world->closed.items[0]->id, before.id);
}

static void random_chains_lose_no_task(void **state) {
    static const char *const stacks[] = {NFS_STACK, DIRECTORY_LOCK_STACK, DISK_STACK, VFORK_STACK, THROTTLE_STACK};
    World *world = *state;
    uint64_t seed = 99;
    for (pid_t tid = 1; tid <= 30; tid++)
        add_task(world, tid, 'D', NFS_STACK);
    for (int round = 0; round < 3000; round++) {
        Task *task = world->tasks.items[random_below(&seed, 30)];
        task->state = "DDDDRS"[random_below(&seed, 7)];

        task->sched.switches += random_below(&seed, 2);
        task->sched.birth += random_below(&seed, 10) == 0;
        set_stack(behind(task, (pid_t)random_below(&seed, 60)), stacks[random_below(&seed, ELEMENTS(stacks))]);
        sample(world, 1);

        unsigned stuck = 0, in_incidents = 0;
        for (Wait *wait = waits_first(world->waits), *following; wait; wait = following) {
            following = wait->next;
            if (wait->ended)
                waits_release(world->waits, wait);
            else
                stuck += wait_is_stuck(wait, AFTER_US);
        }
        for (const Case *c = cases_first(world->cases); c; c = c->next)
            in_incidents += c->incident->blocked_tasks;
        assert_in_range(in_incidents, stuck, 30);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORLD_TEST(an_incident_has_onset_peak_and_recovery),
        WORLD_TEST(it_outlasts_the_task_that_opened_it),
        WORLD_TEST(waits_that_begin_after_the_stall_do_not_prolong_it),
        WORLD_TEST(unrelated_stalls_stay_apart),
        WORLD_TEST(a_stall_whose_resource_comes_late_leaves_the_other_one),
        WORLD_TEST(the_layers_of_one_disk_are_one_incident),
        WORLD_TEST(a_slow_task_with_no_resource_claims_no_stall),
        WORLD_TEST(a_sleeping_holder_is_the_culprit_but_no_victim),
        WORLD_TEST(a_cycle_is_a_deadlock),
        WORLD_TEST(a_holder_is_inferred_and_marked_likely),
        WORLD_TEST(thousands_are_one_and_the_odd_one_stays),
        WORLD_TEST(a_late_resource_keeps_the_incident),
        WORLD_TEST(a_stack_that_is_still_to_be_read_holds_the_incident_back),
        WORLD_TEST(ignore_rules_raise_nothing),
        WORLD_TEST(an_id_survives_a_restart_only_with_its_wait),
        WORLD_TEST(random_chains_lose_no_task),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
