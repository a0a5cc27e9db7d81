#include "diagnose/io_share.h"
#include "diagnose/sightings.h"
#include "diagnose/tally.h"
#include "host/path_parts.h"
#include "scan/wake_record.h"
#include "world.h"

#define MIB (1024.0 * 1024)

static void percentiles_are_real_lengths_and_close(void **state) {
    (void)state;
    AUTO(lengths_done) Lengths all = {0}, odd = {0};
    for (usec_t ms = 10000; ms > 0; ms--)
        lengths_add(ms % 2 ? &odd : &all, ms * MSEC);
    lengths_merge(&all, &odd);
    assert_int_equal(all.waits, 10000);
    assert_int_equal(all.total_us, 50005000 * MSEC);
    assert_int_equal(lengths_longest(&all), 10 * SEC);
    assert_in_range(lengths_percentile(&all, 99), 9900 * MSEC, 9900 * MSEC * 33 / 32);
    assert_in_range(lengths_percentile(&all, 50), 5 * SEC, 5 * SEC * 33 / 32);
    assert_in_range(all.bin_count, 1, 32 * 14);
}

static void paths_are_joined_from_their_parts(void **state) {
    (void)state;
    static const char parts[] = "wal\0pg\0";
    AUTO(free) char *path = path_parts_join("0::", parts, sizeof(parts)), *root = path_parts_join("", "", 1);
    assert_string_equal(path, "0::/pg/wal");
    assert_string_equal(root, "/");
    assert_null(path_parts_join("", parts, 0));
}

static void assert_waker(const char *frames, pid_t tid, size_t frame_count) {
    AUTO(task_unref) Task *task = task_new();
    set_stack(task, frames);
    Waker waker = waker_from_stack(7, "bystander", task->kernel_stack);
    assert_int_equal(waker.tid, tid);
    assert_int_equal(waker.comm != NULL, tid != 0);
    assert_int_equal(waker.kernel_stack->frames.count, frame_count);
    assert_string_equal(waker.kernel_stack->frames.items[0], "try_to_wake_up");
    stack_unref(waker.kernel_stack);
}

static void an_interrupted_task_is_no_waker(void **state) {
    (void)state;
    assert_waker("bpf_prog_1a2b_on_waking bpf_trace_run1 try_to_wake_up complete do_exit", 7, 3);
    assert_waker("try_to_wake_up bio_endio nvme_irq __handle_irq_event_percpu common_interrupt vfs_read", 0, 4);
    assert_waker("try_to_wake_up blk_complete_reqs __do_softirq do_softirq __local_bh_enable_ip tcp_sendmsg", 0, 3);
    assert_waker("try_to_wake_up process_timeout handle_softirqs irq_exit_rcu el1_interrupt", 0, 3);
    assert_waker("try_to_wake_up blk_mq_end_request __flush_smp_call_function_queue do_idle", 0, 3);
}

/* The tally. */

static TracedWait describe(const Wakeup *wakeup) {
    Task *task = wakeup->source ? task_copy(wakeup->source) : task_new();
    task->waited_us = wakeup->length_us;
    task->since = EPOCH_US + wakeup->end_mono - wakeup->length_us;
    return (TracedWait){.task = task};
}

typedef struct Told {
    uint64_t entries, waits;
    usec_t total_us, longest_listed_us;
} Told;

static void take_due(Tally *tally, usec_t now_mono, Told *told) {
    AUTO(tally_groups_done) TallyGroups due = tally_take_due(tally, now_mono);
    FOREACH(group, due.items, due.count) {
        assert_true(now_mono == USEC_NEVER || now_mono <= group->first_mono + MINUTE + SEC);
        assert_true(group->listed->task->waited_us >= lengths_longest(&group->rest));
        told->entries += group->listed_count + (group->rest.waits > 0);
        told->waits += group->listed_count + group->rest.waits;
        told->total_us += group->rest.total_us;
        FOREACH(wait, group->listed, group->listed_count) {
            told->total_us += wait->task->waited_us;
            told->longest_listed_us = MAX(told->longest_listed_us, wait->task->waited_us);
        }
    }
}

/* Returns the entries that an hour of it puts in the log. */
static uint64_t storm(uint64_t programs, unsigned waits_a_second) {
    Tally tally = {0};
    Told told = {0}, truth = {0};
    uint64_t seed = 1;
    for (usec_t now_mono = SEC; now_mono <= HOUR; now_mono += SEC) {
        for (unsigned i = 0; i < waits_a_second; i++) {
            usec_t length_us = 100 * MSEC + random_below(&seed, SEC);
            uint64_t program = hash_u64(HASH_SEED, random_below(&seed, programs));
            tally_add(&tally, &(Wakeup){.end_mono = now_mono,
                                        .length_us = length_us,
                                        .cause = program % 4,
                                        .program = program,
                                        .describe = describe});
            truth = (Told){0, truth.waits + 1, truth.total_us + length_us, MAX(truth.longest_listed_us, length_us)};
        }
        assert_in_range(tally.groups.count, 0, 64 + CAUSE_COUNT);
        assert_in_range(tally.listed_count, 0, 200 + 64 + CAUSE_COUNT);
        take_due(&tally, now_mono, &told);
    }
    take_due(&tally, USEC_NEVER, &told);
    assert_int_equal(told.waits, truth.waits);
    assert_int_equal(told.total_us, truth.total_us);
    assert_int_equal(told.longest_listed_us, truth.longest_listed_us);
    return told.entries;
}

static void a_storm_loses_no_wait_and_stays_within_the_log(void **state) {
    (void)state;
    assert_in_range(storm(1, 3), 700, 900);
    assert_in_range(storm(10, 10), 1400, 2100);
    assert_in_range(storm(1000000, 30), 1, 9000);
}

static void a_storm_of_one_program_leaves_the_others_listed(void **state) {
    (void)state;
    Tally tally = {0};
    Told told = {0};
    for (unsigned i = 0; i < 10000; i++)
        tally_add(&tally, &(Wakeup){.end_mono = SEC, .length_us = SEC, .program = 1, .describe = describe});
    for (unsigned i = 0; i < 20; i++)
        tally_add(&tally, &(Wakeup){.end_mono = SEC, .length_us = SEC, .program = 2, .describe = describe});
    take_due(&tally, SEC, &told);
    assert_int_equal(told.entries, 20);
    for (usec_t now_mono = SEC; now_mono <= 12 * SEC; now_mono += SEC) {
        tally_add(&tally, &(Wakeup){.end_mono = now_mono, .length_us = SEC, .program = 1, .describe = describe});
        take_due(&tally, now_mono, &told);
    }
    assert_true(told.waits > 10020);
    take_due(&tally, USEC_NEVER, &told);
}

/* The sightings: one task that sleeps as the test says, between the samples of a world. */

typedef struct Sleeper {
    World *world;
    Task *task;
    Sightings sightings;
    usec_t now_mono;
    Lengths by_trace, by_samples;
} Sleeper;

static void on_measured(const Wakeup *wakeup, void *userdata) {
    lengths_add(&((Sleeper *)userdata)->by_samples, wakeup->length_us);
}

static void sleeper_start(Sleeper *sleeper, World *world, const char *frames) {
    *sleeper = (Sleeper){.world = world,
                         .task = add_task(world, 10, 'D', frames),
                         .sightings = {.on_measured = on_measured, .userdata = sleeper},
                         .now_mono = world->mono};
}

static void sleeper_done(Sleeper *sleeper) {
    sightings_clear(&sleeper->sightings, false);
    lengths_done(&sleeper->by_trace);
    lengths_done(&sleeper->by_samples);
}
#define sleeper_done_cleanup sleeper_done

/* With the state 0 the task is not blocked meanwhile. */
static void pass(Sleeper *sleeper, char state, usec_t span_us) {
    World *world = sleeper->world;
    Task *task = sleeper->task;
    task->state = state;
    task->sched.switches++;
    while (world->mono + PERIOD_US < sleeper->now_mono + span_us) {
        task->sched.asleep_us = world->mono + PERIOD_US - sleeper->now_mono;
        sample(world, 1);
        Sample taken = {.time_mono = world->mono, .tasks = {&task, state != 0}};
        sightings_take_sample(&sleeper->sightings, &taken, world->waits);
        sightings_settle(&sleeper->sightings);
    }
    sleeper->now_mono += span_us;

    Wakeup wakeup = {.tid = 10, .switches = task->sched.switches, .describe = describe, .source = task};
    wakeup.end_mono = sleeper->now_mono;
    wakeup.length_us = span_us;
    if (state == 'D' && span_us >= 100 * MSEC && !sightings_claim(&sleeper->sightings, &wakeup))
        lengths_add(&sleeper->by_trace, span_us);
}

static void every_wait_is_counted_once(void **state) {
    AUTO(sleeper_done) Sleeper sleeper;
    sleeper_start(&sleeper, *state, DISK_STACK);
    uint64_t seed = 5;
    usec_t total_us = 0;
    for (unsigned i = 0; i < 5000; i++) {
        usec_t length_us = 100 * MSEC + random_below(&seed, random_below(&seed, 30) == 0 ? MINUTE : 3 * SEC);
        pass(&sleeper, 'D', length_us);
        total_us += length_us;
        sleeper.task->sched.progress++;
        pass(&sleeper, 0, random_below(&seed, i / 100 % 2 ? 10 * SEC : 10 * MSEC));
    }
    pass(&sleeper, 0, MINUTE);
    assert_int_equal(sleeper.by_trace.waits + sleeper.by_samples.waits, 5000);
    assert_int_equal(sleeper.by_trace.total_us + sleeper.by_samples.total_us, total_us);

    /* Nothing is left for the samples to estimate. */
    unsigned sums = 0;
    FOREACH(wait, sleeper.world->began, sleeper.world->began_count) {
        const Task *task = (*wait)->task;
        sums += task->summed;
        assert_true(task->summed ? task->traced_us >= task->waited_us : task->traced);
    }
    assert_true(sums > 10);
}

static void the_retries_of_one_call_are_one_wait(void **state) {
    AUTO(sleeper_done) Sleeper sleeper;
    sleeper_start(&sleeper, *state, NFS_STACK);
    for (unsigned i = 0; i < 20; i++)
        pass(&sleeper, 'D', i == 0 ? 3 * SEC : 700 * MSEC * (i % 5 + 1));
    usec_t length_us = sleeper.now_mono - HOUR;
    sleeper.task->sched.progress++;
    pass(&sleeper, 'D', 101 * MSEC);
    pass(&sleeper, 0, MINUTE);
    assert_int_equal(sleeper.world->began[0]->task->waited_us, length_us);
    assert_int_equal(sleeper.by_trace.waits + sleeper.by_samples.waits, 2);
    assert_int_equal(sleeper.by_trace.total_us + sleeper.by_samples.total_us, length_us + 101 * MSEC);
}

static void many_short_sleeps_are_left_to_the_samples(void **state) {
    AUTO(sleeper_done) Sleeper sleeper;
    sleeper_start(&sleeper, *state, DISK_STACK);
    for (unsigned i = 0; i < 2000; i++) {
        pass(&sleeper, 'D', 30 * MSEC + 1);
        sleeper.task->sched.progress++;
    }
    pass(&sleeper, 0, MINUTE);
    const Task *sum = sleeper.world->began[sleeper.world->began_count - 1]->task;
    assert_true(sum->summed && sum->waited_us > 40 * SEC);
    assert_int_equal(sum->traced_us, 0);
    assert_int_equal(sleeper.by_trace.waits + sleeper.by_samples.waits, 0);
}

/* Who flooded a disk. */

/* The totals so far, in MiB, of the disk and of two processes. The disk is busy all the time. */
static Readings traffic(usec_t time_mono, double disk, double postgres, double tar) {
    Readings readings = {0};
    Reading *device = readings_add(&readings, READING_DEVICE, "sda");
    device->time_mono = time_mono;
    reading_set(device, MEASURE_WRITTEN_BYTES, disk * MIB);
    reading_set(device, MEASURE_BUSY_US, (double)time_mono);
    Reading *users = readings_add(&readings, READING_IO_USERS, NULL);
    const Dependency both[] = {{.name = "postgres", .pid = 1, .detail = "pg.service"},
                               {.name = "tar", .pid = 2, .detail = "backup.service"}};
    FOREACH(user, both, ELEMENTS(both)) {
        Measurements *values = &reading_add_dependency(users, user)->values;
        measurements_set(values, MEASURE_TRANSFERRED_BYTES, (user->pid == 1 ? postgres : tar) * MIB);
        measurements_set(values, MEASURE_AGE_US, DAY);
    }
    return readings;
}

/* Over 4 s. Returns the id of the process that is named, or 0. */
static pid_t find_flooder(double disk, double postgres, double tar, bool tar_has_waited) {
    AUTO(readings_done) Readings before = traffic(SEC, 9000, 8000, 10);
    AUTO(readings_done) Readings after = traffic(5 * SEC, 9000 + disk, 8000 + postgres, 10 + tar);
    WaitGroup waiters[] = {{.task = &(Task){.unit = "pg.service"}}, {.task = &(Task){.unit = "backup.service"}}};
    IoShare share = io_share_between(&before, &after, &(WaitGroups){waiters, 1 + tar_has_waited});
    assert_true(share.bytes <= share.total_bytes);
    return share.user ? share.user->pid : 0;
}

static void the_flooder_is_named_only_if_the_disk_bears_it_out(void **state) {
    (void)state;
    assert_int_equal(find_flooder(100, 2, 95, false), 2);
    /* It fills the page cache faster than the disk takes it. */
    assert_int_equal(find_flooder(100, 2, 900, true), 2);
    /* It has a file open there, and works on another disk. */
    assert_int_equal(find_flooder(100, 2, 900, false), 0);
    assert_int_equal(find_flooder(100, 90, 150, false), 1);
    /* The kernel did most, or the disk is slow with next to nothing to do. */
    assert_int_equal(find_flooder(100, 2, 30, true), 0);
    assert_int_equal(find_flooder(1, 0.1, 0.9, true), 0);
}

static void a_flush_of_earlier_writes_counts_for_their_writer(void **state) {
    (void)state;
    AUTO(readings_done) Readings before = traffic(SEC, 9000, 8000, 900);
    AUTO(readings_done) Readings after = traffic(5 * SEC, 9100, 8002, 900);
    WaitGroup waiters[] = {{.task = &(Task){.unit = "pg.service"}}, {.task = &(Task){.unit = "backup.service"}}};
    assert_null(io_share_between(&before, &after, &(WaitGroups){waiters, 2}).user);
    measurements_set(&after.items[1].dependencies[1].values, MEASURE_AGE_US, 20 * SEC);
    assert_null(io_share_between(&before, &after, &(WaitGroups){waiters, 1}).user);
    assert_string_equal(io_share_between(&before, &after, &(WaitGroups){waiters, 2}).user->name, "tar");
}

static void a_process_is_its_own_job_where_the_trace_knows_no_unit(void **state) {
    (void)state;
    const Dependency user = {.name = "dd", .pid = 2, .detail = "backup.service"};
    assert_true(io_user_is_job_of(&user, &(Task){.pid = 2, .comm = "worker", .cgroup = "/"}));
    assert_true(io_user_is_job_of(&user, &(Task){.pid = 3, .comm = "dd"}));
    assert_false(io_user_is_job_of(&user, &(Task){.pid = 3, .comm = "postgres", .cgroup = "/"}));
}

static void a_login_session_is_not_one_job(void **state) {
    (void)state;
    Task task = {.pid = 1, .comm = "postgres", .unit = "session-3.scope"};
    assert_false(io_user_is_job_of(&(Dependency){.name = "tar", .pid = 2, .detail = task.unit}, &task));
    task.unit = "pg.service";
    assert_true(io_user_is_job_of(&(Dependency){.name = "tar", .pid = 2, .detail = task.unit}, &task));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_are_real_lengths_and_close),
        cmocka_unit_test(paths_are_joined_from_their_parts),
        cmocka_unit_test(an_interrupted_task_is_no_waker),
        cmocka_unit_test(a_storm_loses_no_wait_and_stays_within_the_log),
        cmocka_unit_test(a_storm_of_one_program_leaves_the_others_listed),
        WORLD_TEST(every_wait_is_counted_once),
        WORLD_TEST(the_retries_of_one_call_are_one_wait),
        WORLD_TEST(many_short_sleeps_are_left_to_the_samples),
        cmocka_unit_test(the_flooder_is_named_only_if_the_disk_bears_it_out),
        cmocka_unit_test(a_flush_of_earlier_writes_counts_for_their_writer),
        cmocka_unit_test(a_process_is_its_own_job_where_the_trace_knows_no_unit),
        cmocka_unit_test(a_login_session_is_not_one_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
