#include "fake_host.h"

#include "probe/readers.h"
#include "probe/kernel_messages.h"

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

/* Takes a reading half a minute after the last. */
static void expect(EvidenceSource source, EvidenceQuery *query, EvidenceMemory *memory, const char *expected) {
    AUTO(facts_done) HostEvidence facts = {0};
    query->now_mono = (memory->read_mono ?: clock_now(CLOCK_MONOTONIC)) + 30 * SEC;
    source(query, memory, &facts);
    memory->read_mono = query->now_mono;
    AUTO(buffer_done) Buffer text = {0};
    for (size_t i = 0; i < facts.names.count; i++)
        buffer_printf(&text, "%s: %s\n", facts.names.items[i], facts.texts.items[i]);
    assert_string_equal(buffer_string(&text), expected);
}

static void host_counters(void **state) {
    const FakeHost *host = *state;
    EvidenceQuery query = {.root_fd = host->fd};
    EvidenceMemory memory = {0};
    expect(evidence_of_host, &query, &(EvidenceMemory){0}, "");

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
    expect(evidence_of_host, &query, &memory, COUNTERS "version: Linux 6.1.0-9, not tainted\n");
    expect(evidence_of_host, &query, &memory, COUNTERS);
    fake_file(host, "proc/sys/kernel/tainted", "4609\n");
    expect(evidence_of_host, &query, &memory, COUNTERS "version: Linux 6.1.0-9, tainted: PWO\n");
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

    EvidenceQuery query = {host->fd, CAUSE_BLOCK_IO, .resource.device = "dm-0"};
    EvidenceMemory memory = {0};
#define SUSPENDED "device: dm-0 (/dev/mapper/data) is suspended: 0 reads and 3 writes in flight"
    expect(evidence_of_device, &query, &memory, SUSPENDED "\n");
    expect(evidence_of_device, &(EvidenceQuery){.root_fd = host->fd}, &(EvidenceMemory){0}, SUSPENDED "\n");
    fake_file(host, "sys/block/sda/device/state", "blocked\n");
    expect(evidence_of_device, &query, &memory,
           SUSPENDED ", 0 completed in the last 30s\ndevice: sda: 0 reads and 0 writes in flight, state blocked\n");
}

static void nfs_counters_and_their_changes(void **state) {
    const FakeHost *host = *state;
    EvidenceQuery query = {host->fd, CAUSE_NFS, {.mount = "/mnt/my backup", .source = "nas1:/export"}, .pid = 7};
    EvidenceMemory memory = {0};
    fake_file(host, "proc/7/mountstats", MOUNTSTATS("102", "1"));
    expect(evidence_of_nfs, &query, &memory,
           "nfs: 112 requests sent, 110 replies, 3 connects, 1 timeouts so far (vers=4.2,hard,proto=tcp)\n");
    /* The process has gone, and the first one sees the mount elsewhere. */
    query = (EvidenceQuery){host->fd, CAUSE_NFS, {.mount = "/data", .source = "nas1:/export"}, .pid = 8};
    fake_file(host, "proc/1/mountstats", MOUNTSTATS("105", "3"));
    expect(evidence_of_nfs, &query, &memory,
           "nfs: 3 requests sent, 0 replies, 0 connects, 2 timeouts in the last 30s\n");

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

static void the_fuse_server_is_named(void **state) {
    const FakeHost *host = *state;
    fake_file(host, "proc/1/mountinfo", "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n31 20 0:55 / /fuse rw - fuse.x x rw\n");
    fake_file(host, "sys/fs/fuse/connections/55/waiting", "3\n");
    fake_file(host, "proc/40/status", "Name:\tsshfs\nUmask:\t0022\nState:\tT (stopped)\n");
    fake_link(host, "proc/40/fd/3", "/dev/fuse");
    EvidenceQuery query = {host->fd, CAUSE_FUSE, .resource.mount = "/fuse"};
#define WAITING "fuse: requests waiting on connection 55: 3\n"
    expect(evidence_of_fuse, &query, &(EvidenceMemory){0},
           WAITING "fuse: the server is probably sshfs[40] in state T (stopped)\n");
    fake_file(host, "proc/40/fdinfo/3", "pos:\t0\nfuse_connection:\t55\n");
    expect(evidence_of_fuse, &query, &(EvidenceMemory){0},
           WAITING "fuse: the server is sshfs[40] in state T (stopped)\n");
    fake_file(host, "proc/40/fdinfo/3", "pos:\t0\nfuse_connection:\t56\n");
    expect(evidence_of_fuse, &query, &(EvidenceMemory){0}, WAITING);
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
        ON_FAKE_HOST(nfs_counters_and_their_changes),
        ON_FAKE_HOST(the_fuse_server_is_named),
        cmocka_unit_test(any_start_of_mountstats_counts_no_more_than_the_whole),
        cmocka_unit_test(only_related_messages_count_and_only_once),
        cmocka_unit_test(a_flood_of_messages_stays_small),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
