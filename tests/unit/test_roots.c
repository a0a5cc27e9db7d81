#include "layers.h"

#define SYNC_STACK "wb_wait_for_completion sync_inodes_sb iterate_supers ksys_sync __do_sys_sync"
#define FSYNC_STACK "folio_wait_writeback __filemap_fdatawait_range file_write_and_wait_range ext4_sync_file"
#define FUSE_STACK "request_wait_answer fuse_simple_request fuse_lookup"
#define NAS "nas1:/export"

static Task *writer(World *world, pid_t tid, const char *mount, const char *name) {
    return on_device(add_task(world, tid, 'D', FSYNC_STACK), mount, name);
}

static Task *nfs_client(World *world, pid_t tid, const char *stack) {
    Task *task = add_task(world, tid, 'D', stack);
    resource_assign(&task->resource, &(Resource){.mount = "/nas", .fstype = "nfs", .source = NAS});
    return task;
}

static void the_root_is_the_deepest_at_fault_and_not_the_deepest(void **state) {
    World *world = *state;
    writer(world, 1, "/srv", "dm-2");
    hung(device(world, "dm-2", "top", "dm-1"));
    set(device(world, "dm-1", "luks", "sda"), MEASURE_SUSPENDED, 1);
    writing(device(world, "sda", NULL, NULL), 100, 8);
    expect_advice_has(expect_verdict(world, INCIDENT_STUCK, "task1[1] /srv top luks: suspended"),
                      "dmsetup resume luks");
}

static void a_disk_that_is_busy_for_others_explains_no_standstill(void **state) {
    World *world = *state;
    writer(world, 1, "/srv", "dm-0");
    hung(device(world, "dm-0", "top", "sda"));
    writing(device(world, "sda", NULL, NULL), 100, 8);
    expect_verdict(world, INCIDENT_STUCK, "task1[1] /srv top: no-completions");
}

static void devices_that_name_each_other_end_the_search(void **state) {
    World *world = *state;
    writer(world, 1, "/srv", "dm-0");
    device(world, "dm-0", NULL, "dm-1");
    device(world, "dm-1", NULL, "dm-0");
    expect_verdict(world, INCIDENT_STUCK, "task1[1] /srv: none");
}

static void a_layer_that_cannot_be_read_ends_the_path(void **state) {
    World *world = *state;
    writer(world, 1, "/srv", "dm-0");
    device(world, "dm-0", "top", "sda");
    missing_assign(&layer(world, READING_DEVICE, "sda")->one.items->missing, missing_from_error(-EACCES));
    expect_verdict(world, INCIDENT_STUCK, "task1[1] /srv top sda: none");
}

static Layer *make_pool(World *world) {
    lead_to(hung(device(world, "dm-2", "vg-pool-tpool", "sda")), (Dependency){.name = "sdb"});
    device(world, "sda", NULL, NULL);
    device(world, "sdb", NULL, NULL);
    hung(device(world, "dm-3", "vg-a", "dm-2"));
    hung(device(world, "dm-4", "vg-b", "dm-2"));
    writer(world, 1, "/a", "dm-3");
    return label(set(layer(world, READING_MAP, "dm-2"), MEASURE_DATA_PERCENT, 100), "vg/pool");
}

static void all_volumes_of_a_full_pool_are_one_incident(void **state) {
    World *world = *state;
    set(make_pool(world), MEASURE_OUT_OF_DATA, 1);
    sample(world, 1);
    writer(world, 2, "/b", "dm-4");
    const Incident *incident = expect_verdict(world, INCIDENT_STUCK, "task1[1] /a vg-a vg-pool: out-of-data-space");
    assert_int_equal(incident->blocked_tasks, 2);
    expect_advice_has(incident, "lvextend -l +20%FREE vg/pool");
    /* The status of a thin volume reads the pool's metadata. */
    assert_int_equal(layer(world, READING_MAP, "dm-3")->times_read, 0);
}

static void a_logged_state_counts_only_while_the_map_stands_still(void **state) {
    World *world = *state;
    set(set(make_pool(world), MEASURE_OUT_OF_DATA, 1), MEASURE_FROM_LOG, 1);
    const Incident *incident = expect_verdict(world, INCIDENT_STUCK, "task1[1] /a vg-a vg-pool: out-of-data-space");
    assert_int_equal(incident->path.items[incident->path.count - 1].certainty, CERTAINTY_LIKELY);
}

static void a_map_that_works_is_not_blamed_for_an_old_message(void **state) {
    World *world = *state;
    set(set(make_pool(world), MEASURE_OUT_OF_DATA, 1), MEASURE_FROM_LOG, 1);
    writing(layer(world, READING_DEVICE, "dm-2"), 100, 0.1);
    expect_verdict(world, INCIDENT_STUCK, "task1[1] /a vg-a: no-completions");
}

static void a_pool_out_of_metadata(void **state) {
    World *world = *state;
    set(set(make_pool(world), MEASURE_READ_ONLY, 1), MEASURE_METADATA_PERCENT, 91);
    expect_advice_has(expect_verdict(world, INCIDENT_STUCK, "task1[1] /a vg-a vg-pool: out-of-metadata-space"),
                      "--poolmetadatasize");
}

static void a_pool_on_a_hung_disk_is_not_asked(void **state) {
    World *world = *state;
    Layer *status = make_pool(world);
    hung(layer(world, READING_DEVICE, "sdb"));
    expect_verdict(world, INCIDENT_STUCK, "task1[1] /a vg-a vg-pool sdb: no-completions");
    assert_int_equal(status->times_read, 0);
}

static void a_blocked_disk_needs_no_request_in_flight(void **state) {
    World *world = *state;
    writer(world, 1, "/srv", "sda");
    device(world, "sda", NULL, NULL)->one.items->driver_state = xstrdup("blocked");
    const Incident *incident = expect_verdict(world, INCIDENT_STUCK, "task1[1] /srv sda: offline");
    assert_non_null(strstr(incident->summary, "\"blocked\""));
}

static void a_leg_that_completes_only_reads_is_hung(void **state) {
    World *world = *state;
    writer(world, 1, "/srv", "md0");
    lead_to(set(hung(device(world, "md0", NULL, "sda")), MEASURE_SYNCING, 0), (Dependency){.name = "sdb"});
    device(world, "sda", NULL, NULL);
    grow(hung(device(world, "sdb", NULL, NULL)), MEASURE_COMPLETED, 50);
    expect_verdict(world, INCIDENT_STUCK, "task1[1] /srv md0 sdb: hung-leg");
}

static void a_long_sync_is_slow_until_the_disk_stops(void **state) {
    World *world = *state;
    on_device(add_task(world, 1, 'D', SYNC_STACK), "/usb", "sda");
    Layer *disk = writing(device(world, "sda", NULL, NULL), 50, 2);
    expect_verdict(world, INCIDENT_SLOW, "task1[1] /usb sda: saturated");
    hung(disk);
    expect_verdict(world, INCIDENT_STUCK, "task1[1] /usb sda: no-completions");
}

static void a_read_behind_a_deep_queue_of_writes_is_slow(void **state) {
    World *world = *state;
    on_device(add_task(world, 1, 'D', PAGE_STACK), "/usb", "dm-0");
    Layer *map = writing(device(world, "dm-0", "luks", "sda"), 25, 400);
    set(set(map, MEASURE_READS_IN_FLIGHT, 1), MEASURE_READS, 0);
    writing(device(world, "sda", NULL, NULL), 100, 1);
    expect_verdict(world, INCIDENT_SLOW, "task1[1] /usb luks sda: saturated");
}

static void one_lost_request_on_a_busy_disk_is_stuck(void **state) {
    World *world = *state;
    on_device(add_task(world, 1, 'D', PAGE_STACK), "/srv", "sda");
    writing(device(world, "sda", NULL, NULL), 1000, 2);
    expect_verdict(world, INCIDENT_STUCK, "task1[1] /srv: none");
}

static void limit_writes(World *world, const char *cgroup, double version) {
    Dependency *limited = lead_to(layer(world, READING_IO_LIMITS, "sda"),
                                  (Dependency){.name = (char *)cgroup, .detail = "/sys/fs/cgroup/it's"});
    const Measurement values[] = {{MEASURE_WBPS, 65536},
                                  {MEASURE_MAJOR, 8},
                                  {MEASURE_MINOR, 0},
                                  {MEASURE_VERSION, version},
                                  {MEASURE_WRITEBACK_BYTES, 20 * MIB}};
    FOREACH(value, values, ELEMENTS(values))
        measurements_set(&limited->values, value->measure, value->value);
}

static void a_limit_is_a_notice_until_it_holds_up_another_unit(void **state) {
    World *world = *state;
    in_unit(writer(world, 1, "/srv", "sda"), "etl.service");
    writing(device(world, "sda", NULL, NULL), 1, 0);
    limit_writes(world, "/system.slice/etl.service", 2);
    expect_advice_has(expect_verdict(world, INCIDENT_SLOW, "task1[1] /srv sda /system.slice/etl.service: io-limit"),
                      "echo '8:0 wbps=max' >'/sys/fs/cgroup/it'\\''s'/io.max");
    in_unit(writer(world, 2, "/srv", "sda"), "etl.service2");
    expect_verdict(world, INCIDENT_STUCK, "task1[1] /srv sda /system.slice/etl.service: io-limit");
}

static void the_limit_of_an_ancestor_in_version_1(void **state) {
    World *world = *state;
    in_unit(writer(world, 1, "/srv", "sda"), "etl.service")->io_cgroup = xstrdup("/batch/etl");
    writing(device(world, "sda", NULL, NULL), 1, 0);
    limit_writes(world, "/batch", 1);
    expect_advice_has(expect_verdict(world, INCIDENT_SLOW, "task1[1] /srv sda /batch: io-limit"),
                      "blkio.throttle.write_bps_device");
}

static void a_limit_does_not_excuse_a_hung_disk(void **state) {
    World *world = *state;
    in_unit(writer(world, 1, "/srv", "sda"), "etl.service");
    hung(device(world, "sda", NULL, NULL));
    limit_writes(world, "/system.slice/etl.service", 2);
    expect_verdict(world, INCIDENT_STUCK, "task1[1] /srv sda: no-completions");
}

static void a_memory_limit_is_blamed_only_if_pages_come_back(void **state) {
    World *world = *state;
    on_device(in_unit(add_task(world, 1, 'D', PAGE_STACK), "a.service"), "/srv", "sda");
    device(world, "sda", NULL, NULL);
    Layer *limit = label(layer(world, READING_MEMORY_LIMIT, "/system.slice"), "/sys/fs/cgroup/memory/system.slice");
    set(set(set(limit, MEASURE_USED_BYTES, 6 * MIB), MEASURE_MAX_BYTES, 6 * MIB), MEASURE_VERSION, 1);
    grow(grow(limit, MEASURE_MAX_EVENTS, 10), MEASURE_RECLAIMED, 100);
    expect_verdict(world, INCIDENT_STUCK, "task1[1] /srv: none");

    start_tracking(world, 2, false);
    grow(limit, MEASURE_REFAULTS, 90);
    expect_advice_has(expect_verdict(world, INCIDENT_SLOW, "task1[1] /system.slice: memory-max"), "limit_in_bytes");
}

static Layer *connect_nas(World *world, double replies_per_second, double bytes_per_second) {
    grow(layer(world, READING_NFS, NAS), MEASURE_REPLIES, replies_per_second);
    Layer *connection = set(layer(world, READING_CONNECTION, NAS), MEASURE_ESTABLISHED, 1);
    return grow(connection, MEASURE_TRANSFERRED_BYTES, bytes_per_second);
}

static void a_silent_server_turns_out_unreachable(void **state) {
    World *world = *state;
    nfs_client(world, 1, NFS_STACK);
    Layer *connection = connect_nas(world, 0, 0);
    expect_verdict(world, INCIDENT_STUCK, "task1[1] /nas nas1: silent");
    set(connection, MEASURE_RETRANSMITS, 3);
    expect_verdict(world, INCIDENT_STUCK, "task1[1] /nas nas1: unreachable");
}

static void a_thin_link_is_slow_with_no_reply_at_all(void **state) {
    World *world = *state;
    nfs_client(world, 1, "folio_wait_writeback nfs_wb_all nfs_file_fsync");
    connect_nas(world, 0, 20000);
    expect_verdict(world, INCIDENT_SLOW, "task1[1] /nas nas1: slow-server");
}

static void replies_to_others_do_not_answer_this_call(void **state) {
    World *world = *state;
    nfs_client(world, 1, NFS_STACK);
    connect_nas(world, 20, 20000);
    expect_verdict(world, INCIDENT_STUCK, "task1[1] /nas nas1: unanswered-call");
}

static void a_server_in_its_grace_period(void **state) {
    World *world = *state;
    nfs_client(world, 1, "nfs4_delay_interruptible nfs4_handle_exception nfs4_do_open");
    connect_nas(world, 1, 200);
    expect_verdict(world, INCIDENT_STUCK, "task1[1] /nas nas1: retry-later");
}

static void a_fuse_server_leads_on_to_what_it_waits_for(void **state) {
    World *world = *state;
    resource_assign(&add_task(world, 1, 'D', FUSE_STACK)->resource, &(Resource){.mount = "/fuse", .fstype = "fuse"});
    lead_to(layer(world, READING_FUSE_SERVER, "/fuse"), (Dependency){.name = "bindfs", .pid = 2});
    lead_to(layer(world, READING_PROCESS, "bindfs[2]"), (Dependency){.name = "bindfs", .pid = 2, .state = 'D'});
    nfs_client(world, 2, NFS_STACK);
    connect_nas(world, 0, 0);
    const Incident *incident =
        expect_verdict(world, INCIDENT_STUCK, "task1[1] /fuse bindfs[2] task2[2] /nas nas1: silent");
    assert_int_equal(incident->blocked_tasks, 2);
}

static void a_module_may_take_minutes_but_not_for_ever(void **state) {
    World *world = *state;
    add_task(world, 1, 'D', "async_synchronize_cookie_domain do_init_module __do_sys_finit_module");
    expect_verdict(world, INCIDENT_SLOW, "task1[1] module loader: module-loading");
    sample(world, 3 * MINUTE / PERIOD_US);
    assert_int_equal(the_incident(world)->kind, INCIDENT_STUCK);
}

static void list_sockets_while_loading(World *world, const char *module) {
    add_task(world, 1, 'D', "sock_diag_rcv netlink_unicast netlink_sendmsg");
    Task *loader = add_task(world, 2, 'D', "async_synchronize_cookie_domain do_init_module __do_sys_finit_module");
    strings_add(&loader->cmdline, "/sbin/modprobe");
    strings_add(&loader->cmdline, module);
    sample(world, 3 * AFTER_US / PERIOD_US);
}

static void a_list_of_sockets_waits_for_its_module(void **state) {
    World *world = *state;
    list_sockets_while_loading(world, "net-pf-16-proto-4-type-1");
    assert_int_equal(the_incident(world)->kind, INCIDENT_SLOW);
}

static void a_list_of_sockets_does_not_wait_for_another_module(void **state) {
    World *world = *state;
    list_sockets_while_loading(world, "scsi_debug");
    assert_int_equal(open_count(world), 2);
}

static void stall_after(World *world, Task *task, usec_t pause_us) {
    task->state = 0;
    sample(world, pause_us / PERIOD_US);
    assert_int_equal(open_count(world), 0);
    task->state = 'D';
    task->sched.switches++;
    sample(world, 2 * AFTER_US / PERIOD_US);
}

static void another_map_with_the_same_number_is_no_relapse(void **state) {
    World *world = *state;
    Task *task = writer(world, 1, "/srv", "dm-0");
    Layer *map = set(device(world, "dm-0", "old", NULL), MEASURE_SUSPENDED, 1);
    expect_verdict(world, INCIDENT_STUCK, "task1[1] /srv old: suspended");
    task->state = 0;
    sample(world, 1);
    label(map, "/dev/mapper/new");
    stall_after(world, task, 40 * SEC);
    assert_string_equal(incident_root(the_incident(world))->name, "new");
    assert_string_not_equal(the_incident(world)->id, world->closed.items[0]->id);
}

static void a_relapse_within_a_minute_is_the_same_incident(void **state) {
    World *world = *state;
    Task *task = writer(world, 1, "/srv", "sda");
    hung(device(world, "sda", NULL, NULL));
    expect_verdict(world, INCIDENT_STUCK, "task1[1] /srv sda: no-completions");
    stall_after(world, task, 50 * SEC);
    const Incident *first = world->closed.items[0];
    assert_string_equal(the_incident(world)->id, first->id);
    assert_true(the_incident(world)->start == first->start && the_incident(world)->relapses == 1);
    stall_after(world, task, 70 * SEC);
    assert_string_not_equal(the_incident(world)->id, first->id);
}

static void one_sample_gives_the_recorders_verdict(void **state) {
    World *world = *state;
    on_device(add_task(world, 1, 'D', SYNC_STACK), "/usb", "sda");
    writing(device(world, "sda", NULL, NULL), 50, 2);
    expect_verdict(world, INCIDENT_SLOW, "task1[1] /usb sda: saturated");
    Handover handover = {.time_mono = world->mono};
    open_incidents_hand_over(world->incidents, 1, &handover);
    start_tracking(world, 2, true);
    open_incidents_inherit(world->incidents, &handover, true);
    sample(world, 1);
    assert_string_equal(the_incident(world)->id, handover.incidents->id);
    assert_int_equal(the_incident(world)->kind, INCIDENT_SLOW);
    expect_path(the_incident(world), "task1[1] /usb sda: saturated");
    handover_done(&handover);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LAYERS_TEST(the_root_is_the_deepest_at_fault_and_not_the_deepest),
        LAYERS_TEST(a_disk_that_is_busy_for_others_explains_no_standstill),
        LAYERS_TEST(devices_that_name_each_other_end_the_search),
        LAYERS_TEST(a_layer_that_cannot_be_read_ends_the_path),
        LAYERS_TEST(all_volumes_of_a_full_pool_are_one_incident),
        LAYERS_TEST(a_pool_out_of_metadata),
        LAYERS_TEST(a_logged_state_counts_only_while_the_map_stands_still),
        LAYERS_TEST(a_map_that_works_is_not_blamed_for_an_old_message),
        LAYERS_TEST(a_pool_on_a_hung_disk_is_not_asked),
        LAYERS_TEST(a_blocked_disk_needs_no_request_in_flight),
        LAYERS_TEST(a_leg_that_completes_only_reads_is_hung),
        LAYERS_TEST(a_long_sync_is_slow_until_the_disk_stops),
        LAYERS_TEST(a_read_behind_a_deep_queue_of_writes_is_slow),
        LAYERS_TEST(one_lost_request_on_a_busy_disk_is_stuck),
        LAYERS_TEST(a_limit_is_a_notice_until_it_holds_up_another_unit),
        LAYERS_TEST(the_limit_of_an_ancestor_in_version_1),
        LAYERS_TEST(a_limit_does_not_excuse_a_hung_disk),
        LAYERS_TEST(a_memory_limit_is_blamed_only_if_pages_come_back),
        LAYERS_TEST(a_silent_server_turns_out_unreachable),
        LAYERS_TEST(a_thin_link_is_slow_with_no_reply_at_all),
        LAYERS_TEST(replies_to_others_do_not_answer_this_call),
        LAYERS_TEST(a_server_in_its_grace_period),
        LAYERS_TEST(a_fuse_server_leads_on_to_what_it_waits_for),
        LAYERS_TEST(a_module_may_take_minutes_but_not_for_ever),
        LAYERS_TEST(a_list_of_sockets_waits_for_its_module),
        LAYERS_TEST(a_list_of_sockets_does_not_wait_for_another_module),
        LAYERS_TEST(another_map_with_the_same_number_is_no_relapse),
        LAYERS_TEST(a_relapse_within_a_minute_is_the_same_incident),
        LAYERS_TEST(one_sample_gives_the_recorders_verdict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
