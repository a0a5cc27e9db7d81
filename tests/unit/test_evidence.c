#include "fake_host.h"

#include "diagnose/summary.h"
#include "probe/kernel_messages.h"
#include "probe/read_nfs.h"
#include "probe/readers.h"

#define MOUNTSTATS(sends, timeouts) \
    "device /dev/sda1 mounted on / with fstype ext4\n" \
    "device nas2:/export mounted on /other with fstype nfs statvers=1.1\n" \
    "\txprt:\tudp 700 1 77 76 0 0 0\n" \
    "device nas1:/export mounted on /mnt/my\\040backup with fstype nfs4 statvers=1.1\n" \
    "\topts:\trw,vers=4.2,rsize=1048576,hard,proto=tcp,timeo=600\n" \
    "\tbytes:\t1 2 3 4 5 6 7 8\n" \
    "\tRPC iostats version: 1.1  p/v: 100003/4 (nfs)\n" \
    "\txprt:\ttcp 900 1 2 0 11 " sends " 100 0 120 0 2 0 0\n" \
    "\txprt:\ttcp 901 1 1 0 11 10 10 0 120 0 2 0 0\n" \
    "\tper-op statistics\n" \
    "\t        READ: 5 5 0 100 200 0 1 1 0\n" \
    "\t       WRITE: 9 12 " timeouts " 100 200 0 1 1 0\n" \
    "device tmpfs mounted on /tmp with fstype tmpfs\n"

/* An incident whose rounds are half a minute apart. */
typedef struct Subject {
    Incident *incident;
    EvidenceRound round;
    usec_t time_mono;
    unsigned hanging; /* a bit for each kind of reading that times out */
} Subject;

static Subject subject_make(Cause cause, Resource resource, pid_t witness) {
    Subject subject = {.incident = incident_new()};
    subject.incident->cause = cause;
    resource_assign(&subject.incident->resource, &resource);
    AUTO(task_unref) Task *task = task_new();
    task->pid = witness;
    resource_assign(&task->resource, &resource);
    task_list_add(&subject.incident->tasks, task);
    return subject;
}

static void subject_done_cleanup(Subject *subject) {
    evidence_round_done(&subject->round);
    incident_unref(subject->incident);
}

static void answer(const FakeHost *host, Subject *subject, const ReadingRequest *request, size_t number) {
    AUTO(readings_done) Readings taken = {0}, arrived = {0};
    if (subject->hanging & 1U << request->kind)
        missing_assign(&readings_add(&taken, request->kind, request->subject)->missing, missing_from_error(-ETIMEDOUT));
    else
        readers_read(host->fd, request, &taken);
    FOREACH(reading, taken.items, taken.count)
        reading->time_mono = subject->time_mono;
    AUTO(buffer_done) Buffer packed = {0};
    readings_pack(&taken, &packed);
    readings_unpack(&CURSOR(packed.data, packed.length), &arrived);
    evidence_round_answer(&subject->round, number, &arrived);
}

static void expect(const FakeHost *host, Subject *subject, const char *expected) {
    if (faccessat(host->fd, "dev/kmsg", F_OK, 0) < 0)
        fake_file(host, "dev/kmsg", "");
    subject->time_mono += 30 * SEC;
    evidence_round_begin(&subject->round, subject->incident);
    size_t number;
    for (const ReadingRequest *request; (request = evidence_round_next(&subject->round, &number));)
        answer(host, subject, request, number);

    AUTO(readings_done) Readings shown = evidence_round_finish(&subject->round, subject->incident);
    AUTO(buffer_done) Buffer text = {0};
    FOREACH(reading, shown.items, shown.count)
        buffer_printf(&text, "%s: %s\n", reading->name, reading->text);
    assert_string_equal(buffer_string(&text), expected);
    incident_summarize(subject->incident);
}

static void host_counters(void **state) {
    const FakeHost *host = *state;
    AUTO(subject_done) Subject subject = subject_make(CAUSE_UNKNOWN, (Resource){0}, 0);
    expect(host, &subject, "");

    fake_file(host, "proc/loadavg", "41.20 12.90 4.40 3/812 9921\n");
    fake_file(host, "proc/pressure/io", "some avg10=93.10 avg60=4.00 total=1\nfull avg10=80.00 avg60=3.00 total=1\n");
    fake_file(host, "proc/pressure/cpu", "some avg10=2.00 avg60=0.00 total=1\n");
    fake_file(host, "proc/meminfo",
              "MemAvailable: 2097152 kB\nDirty:  524288 kB\nWriteback: 12 kB\nWritebackTmp: 9 kB\n");
    fake_file(host, "proc/sys/kernel/osrelease", "6.1.0-9\n");
    fake_file(host, "proc/sys/kernel/tainted", "0\n");
#define COUNTERS \
    "load: 41.20 12.90 4.40\npressure: io 93% (full 80%), cpu 2% over 10s\n" \
    "memory: 512 MiB dirty, 12 KiB under writeback, 2048 MiB available\n"
    expect(host, &subject, COUNTERS "version: Linux 6.1.0-9, not tainted\n");
    expect(host, &subject, COUNTERS);
    fake_file(host, "proc/sys/kernel/tainted", "4609\n");
    expect(host, &subject, COUNTERS "version: Linux 6.1.0-9, tainted: PWO\n");
}

static void a_device_and_those_below_it(void **state) {
    const FakeHost *host = *state;
    fake_disks(host);
    fake_file(host, "sys/block/dm-0/dm/suspended", "1\n");
    fake_file(host, "sys/block/dm-0/slaves/sda2", "");
    fake_file(host, "sys/block/dm-0/inflight", "       0        3\n");
    fake_file(host, "sys/block/dm-0/stat", "  10 0 80 1  20 0 160 1 3 1 1\n");
    fake_file(host, "sys/block/sda/inflight", "       0        0\n");
    fake_file(host, "sys/block/sda/device/state", "running\n");

    AUTO(subject_done) Subject subject = subject_make(CAUSE_BLOCK_IO, (Resource){.device = "dm-0"}, 0);
#define SUSPENDED "device: dm-0 (/dev/mapper/data) is suspended: 0 reads and 3 writes in flight"
    expect(host, &subject, SUSPENDED "\n");
    assert_string_equal(subject.incident->summary, "Device dm-0 is suspended (dm-0).");

    /* Nothing ties this incident to the device, so it is shown and not blamed. */
    AUTO(subject_done) Subject unrelated = subject_make(CAUSE_BLOCK_IO, (Resource){0}, 0);
    expect(host, &unrelated, SUSPENDED "\n");
    assert_false(node_is_known(&unrelated.incident->root));

    fake_file(host, "sys/block/sda/device/state", "blocked\n");
    expect(host, &subject,
           SUSPENDED ", 0 completed in the last 30s\ndevice: sda: 0 reads and 0 writes in flight, state blocked, "
                     "0 completed in the last 30s\n");
}

static void a_frozen_filesystem_blames_its_device_only_if_that_is_suspended(void **state) {
    const FakeHost *host = *state;
    fake_disks(host);
    fake_file(host, "sys/block/dm-0/inflight", "0 0\n");
    AUTO(subject_done)
    Subject subject = subject_make(CAUSE_FS_FROZEN, (Resource){.mount = "/srv", .device = "dm-0"}, 0);
    expect(host, &subject, "");
    assert_non_null(strstr(incident_advice(subject.incident), "fsfreeze -u"));

    fake_file(host, "sys/block/dm-0/dm/suspended", "1\n");
    expect(
        host, &subject,
        "device: dm-0 (/dev/mapper/data) is suspended: 0 reads and 0 writes in flight, 0 completed in the last 30s\n");
    assert_non_null(strstr(incident_advice(subject.incident), "dmsetup resume"));
}

static void a_name_cannot_pass_for_a_state(void **state) {
    const FakeHost *host = *state;
    fake_disks(host);
    fake_file(host, "sys/block/dm-0/dm/name", "x is suspended\n");
    fake_file(host, "sys/block/dm-0/inflight", "0 1\n");
    AUTO(subject_done) Subject subject = subject_make(CAUSE_BLOCK_IO, (Resource){.device = "dm-0"}, 0);
    expect(host, &subject, "device: dm-0 (/dev/mapper/x is suspended): 0 reads and 1 writes in flight\n");
    assert_string_equal(subject.incident->summary, "A block device is not completing I/O (dm-0).");
}

static void a_reading_that_hangs_costs_only_itself(void **state) {
    const FakeHost *host = *state;
    fake_disks(host);
    fake_file(host, "sys/block/dm-0/inflight", "0 1\n");
    fake_file(host, "sys/block/dm-0/stat", "1 0 0 0 1\n");
    fake_file(host, "proc/loadavg", "1.00 2.00 3.00\n");
    fake_file(host, "dev/kmsg", "3,9,99999999999999,-;I/O error, dev dm-0, sector 8\n");
    AUTO(subject_done) Subject subject = subject_make(CAUSE_BLOCK_IO, (Resource){.device = "dm-0"}, 0);
#define BUSY "device: dm-0 (/dev/mapper/data): 0 reads and 1 writes in flight"
#define LOAD "load: 1.00 2.00 3.00\n"
#define HANGS "not read: the read blocked, and timed out\n"
    expect(host, &subject, BUSY "\nkernel: I/O error, dev dm-0, sector 8\n" LOAD);
    subject.hanging = 1U << READING_DEVICE | 1U << READING_MESSAGE;
    expect(host, &subject, "device: " HANGS "kernel: " HANGS LOAD);

    /* The counters and the kernel log go on from the last reading that worked. */
    subject.hanging = 0;
    fake_file(host, "sys/block/dm-0/stat", "3 0 0 0 4\n");
    expect(host, &subject, BUSY ", 5 completed in the last 1m 00s\n" LOAD);
}

static void nfs_counters_and_their_changes(void **state) {
    const FakeHost *host = *state;
    AUTO(subject_done)
    Subject subject =
        subject_make(CAUSE_NFS, (Resource){.mount = "/mnt/my backup", .fstype = "nfs4", .source = "nas1:/export"}, 7);
    fake_file(host, "proc/7/mountstats", MOUNTSTATS("102", "1"));
    expect(host, &subject,
           "nfs: 112 requests sent, 110 replies, 3 connects, 1 timeouts so far (vers=4.2,hard,proto=tcp)\n");
    /* The process has gone, and the first one sees the mount elsewhere. */
    string_replace(&subject.incident->resource.mount, "/data");
    fake_file(host, "proc/1/mountstats", MOUNTSTATS("105", "3"));
    expect(host, &subject, "nfs: 3 requests sent, 0 replies, 0 connects, 2 timeouts in the last 30s\n");

    NfsCounters counters;
    assert_true(nfs_counters_parse(MOUNTSTATS("0", "0"), "/other", NULL, &counters));
    assert_int_equal(counters.sent, 77);
    assert_false(nfs_counters_parse(MOUNTSTATS("0", "0"), "/tmp", "tmpfs", &counters));
}

static void any_start_of_mountstats_counts_no_more_than_the_whole(void **state) {
    (void)state;
    static const char whole[] = MOUNTSTATS("102", "1");
    for (size_t length = 0; length < sizeof(whole); length++) {
        AUTO(free) char *text = xstrndup(whole, length);
        NfsCounters counters = {0};
        nfs_counters_parse(text, "/mnt/my backup", NULL, &counters);
        assert_in_range(counters.sent, 0, 112);
    }
}

static void fake_server(const FakeHost *host, const char *state) {
    AUTO(free)
    char *status = xasprintf("Name:\tsshfs\nState:\t%s\nTgid:\t40\nPPid:\t1\nUid:\t0\t0\t0\t0\nThreads:\t1\n"
                             "voluntary_ctxt_switches:\t1\nnonvoluntary_ctxt_switches:\t1\n",
                             state);
    fake_file(host, "proc/40/status", status);
}

static void expect_fuse(const FakeHost *host, const char *expected, const char *root, Certainty certainty) {
    AUTO(subject_done) Subject subject = subject_make(CAUSE_FUSE, (Resource){.mount = "/fuse", .fstype = "fuse.x"}, 0);
    expect(host, &subject, expected);
    assert_true(streq(subject.incident->root.name, root) && subject.incident->root.certainty == certainty);
}

static void the_fuse_server_is_named(void **state) {
    const FakeHost *host = *state;
    fake_file(host, "proc/1/mountinfo", "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n31 20 0:55 / /fuse rw - fuse.x x rw\n");
    fake_file(host, "sys/fs/fuse/connections/55/waiting", "3\n");
    fake_server(host, "T (stopped)");
    fake_link(host, "proc/40/fd/3", "/dev/fuse");

#define WAITING "fuse: requests waiting on connection 55: 3\n"
    expect_fuse(host, WAITING "fuse: the server is probably sshfs[40] in state T (stopped)\n", "sshfs[40]",
                CERTAINTY_LIKELY);
    fake_file(host, "proc/40/fdinfo/3", "pos:\t0\nfuse_connection:\t55\n");
    expect_fuse(host, WAITING "fuse: the server is sshfs[40] in state T (stopped)\n", "sshfs[40]", CERTAINTY_MEASURED);
    fake_file(host, "proc/40/fdinfo/3", "pos:\t0\nfuse_connection:\t56\n");
    expect_fuse(host, WAITING, NULL, CERTAINTY_LIKELY);
}

static void a_fuse_server_that_is_stopped_later_becomes_the_root(void **state) {
    const FakeHost *host = *state;
    fake_file(host, "proc/1/mountinfo", "31 20 0:55 / /fuse rw - fuse.x x rw\n");
    fake_link(host, "proc/40/fd/3", "/dev/fuse");
    fake_server(host, "S (sleeping)");
    AUTO(subject_done) Subject subject = subject_make(CAUSE_FUSE, (Resource){.mount = "/fuse", .fstype = "fuse.x"}, 0);
    expect(host, &subject, "fuse: the server is probably sshfs[40] in state S (sleeping)\n");
    expect(host, &subject, "");
    assert_false(node_is_known(&subject.incident->root));
    fake_server(host, "T (stopped)");
    expect(host, &subject, "fuse: the server is probably sshfs[40] in state T (stopped)\n");
    assert_int_equal(subject.incident->root.state, NODE_STOPPED);
}

static void expect_messages(Cause cause, const char *name, const char *expected) {
    static const char *const records[] = {
        "5,1,100000000,-;nfs: server nas1 not responding, timed out\n",
        "5,2,950000000,-;nfs: server nas1 not responding, long ago\n",
        "5,3,960000000,-;nfs: server nas1 OK\n",
        "5,4,1001000000,-;nfs: server nas1 not responding, still trying\n",
        "5,5,1002000000,-;nfs: server nas12 not responding, still trying\n",
        "5,6,1003000000,-;nfs: server nas1 not responding, still trying\n",
        "12,7,1004000000,-;kstacks: NFS server nas1 is not answering, I/O error on sda\n",
        "6,8,1005000000,-;EXT4-fs (sda): mounted filesystem\n",
        "3,9,1006000000,-;I/O error, dev sda, sector 8\n SUBSYSTEM=block\n",
        "3,10,1007000000,-;I/O error, dev sdab, sector 8\n",
        "3,11,1008000000,-;INFO: task dd:7 blocked for more than 120 seconds.\n",
        "3,12,1009000000,-;operation not supported error, dev sda, sector 8 op 0x9:(WRITE_ZEROES)\n",
        "junk",
    };
    AUTO(message_filter_done) MessageFilter filter = {cause, .onset_mono = 1000 * SEC};
    strings_add(&filter.names, name);
    FOREACH(record, records, ELEMENTS(records))
        message_filter_feed(&filter, *record);
    assert_int_equal(filter.specific.count, expected != NULL);
    if (expected)
        assert_string_equal(filter.specific.items[0], expected);
    assert_int_equal(filter.general.count, 1);

    strings_done(&filter.specific);
    FOREACH(record, records, ELEMENTS(records))
        message_filter_feed(&filter, *record);
    assert_int_equal(filter.specific.count, 0);
}

static void only_related_messages_count_and_only_once(void **state) {
    (void)state;
    expect_messages(CAUSE_NFS, "nas1", "nfs: server nas1 not responding, still trying");
    expect_messages(CAUSE_BLOCK_IO, "sda", "I/O error, dev sda, sector 8");
    expect_messages(CAUSE_BLOCK_IO, "sdc", NULL);
}

static void a_flood_of_messages_stays_small(void **state) {
    (void)state;
    AUTO(message_filter_done) MessageFilter filter = {.cause = CAUSE_BLOCK_IO};
    uint64_t seed = 5;
    for (int i = 0; i < 5000; i++) {
        AUTO(free)
        char *record =
            xasprintf("3,%d,1,-;%sI/O error %d%*s", i, i % 2 ? "BUG: " : "", i, (int)random_below(&seed, 900), "");
        message_filter_feed(&filter, record);
        size_t bytes = 0;
        FOREACH(line, filter.specific.items, filter.specific.count)
            bytes += strlen(*line);
        assert_in_range(bytes, 1, 400);
    }
}

#define ON_FAKE_HOST(test) cmocka_unit_test_setup_teardown(test, fake_host_create, fake_host_remove)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_FAKE_HOST(host_counters),
        ON_FAKE_HOST(a_device_and_those_below_it),
        ON_FAKE_HOST(a_frozen_filesystem_blames_its_device_only_if_that_is_suspended),
        ON_FAKE_HOST(a_name_cannot_pass_for_a_state),
        ON_FAKE_HOST(a_reading_that_hangs_costs_only_itself),
        ON_FAKE_HOST(nfs_counters_and_their_changes),
        ON_FAKE_HOST(the_fuse_server_is_named),
        ON_FAKE_HOST(a_fuse_server_that_is_stopped_later_becomes_the_root),
        cmocka_unit_test(any_start_of_mountstats_counts_no_more_than_the_whole),
        cmocka_unit_test(only_related_messages_count_and_only_once),
        cmocka_unit_test(a_flood_of_messages_stays_small),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
