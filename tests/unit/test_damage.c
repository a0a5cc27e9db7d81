/* What damage to a rotated file costs its reader. */
#include "log_entries.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "store/disk/archives.h"
#include "store/format/lines.h"
#include "store/format/parity.h"

#define KIB ((size_t)1024)
#define BLOCK (4 * KIB)
#define LINE_BYTES 200 /* at most */

static struct {
    int fd;
    off_t start, end;
} unreadable = {.fd = -1};

/* Stands in for the C library's, and fails as a disk with bad blocks does. */
ssize_t read(int fd, void *out, size_t size) {
    off_t at = fd == unreadable.fd ? lseek(fd, 0, SEEK_CUR) : -1;
    if (at < 0 || at >= unreadable.end || at + (off_t)size <= unreadable.start)
        return syscall(SYS_read, fd, out, size);
    errno = EIO;
    return -1;
}

typedef struct File {
    Buffer plain, packed;
    size_t data_bytes; /* of `packed`, before its parity */
} File;

static void file_done(File *file) {
    buffer_done(&file->plain);
    buffer_done(&file->packed);
}
#define file_done_cleanup file_done

static int open_bytes(const Buffer *bytes) {
    int fd = memfd_create("log", MFD_CLOEXEC);
    assert_int_equal(write_all(fd, bytes->data, bytes->length), 0);
    lseek(fd, 0, SEEK_SET);
    return fd;
}

/* As the writer rotates and compresses it. */
static File rotated(size_t plain_bytes) {
    File file = {0};
    for (uint64_t seq = 1; file.plain.length < plain_bytes; seq++) {
        AUTO(entry_done) LogEntry entry = entry_new(1, seq, DAY + seq * SEC, SAMPLE, 60);
        buffer_append(&file.plain, entry.json.data, entry.json.length);
    }
    scratch_write("kstacks.jsonl", file.plain.data);
    AUTO(closedir) DIR *folder = opendir(".");
    Archives archives = {.folder = folder, .group = -1};
    assert_int_equal(archives_add(&archives, LOG_RECORDS, DAY, 2 * DAY, file.plain.length), 0);
    while (archives_want_compression(&archives))
        archives_compress(&archives);
    LogNameText name = log_name_format(&archives.items[0].name);
    assert_int_equal(read_file_at(AT_FDCWD, name.text, SIZE_MAX, &file.packed), 0);
    assert_int_equal(archives.bytes, file.packed.length);
    archives_done(&archives);
    assert_int_equal(unlink(name.text), 0);

    AUTO(close) int fd = open_bytes(&file.packed);
    file.data_bytes = parity_find(fd).data_bytes;
    assert_true(file.data_bytes > 0);
    return file;
}

typedef struct Cost {
    size_t lost_bytes, mended_sectors;
    bool damage_told;
    int error;
} Cost;

/* Reads `bytes`, of which so many blocks give an I/O error. Any line that is no part of `plain` counts as damage. */
static Cost cost_of(const Buffer *bytes, const Buffer *plain, size_t first_bad, size_t bad_blocks) {
    AUTO(close) int fd = open_bytes(bytes);
    unreadable.fd = bad_blocks > 0 ? fd : -1;
    unreadable.start = (off_t)(first_bad * BLOCK);
    unreadable.end = (off_t)((first_bad + bad_blocks) * BLOCK);
    AUTO(lines_free) Lines *lines = lines_new(fd, 1024 * KIB);
    Cost cost = {.lost_bytes = plain->length};
    const char *rest = plain->data, *end = plain->data + plain->length;
    Line line;
    for (int kind; (cost.error = kind = lines_next(lines, &line)) > 0;) {
        const char *found = kind != LINE_WHOLE ? NULL
                            : strncmp(rest, line.text, line.length) == 0
                                ? rest
                                : memmem(rest, end - rest, line.text, line.length);
        cost.damage_told |= !found;
        if (found) {
            rest = found + line.length + 1;
            cost.lost_bytes -= line.length + 1;
        }
    }
    cost.mended_sectors = lines_disk_faults(lines).mended_sectors;
    unreadable.fd = -1;
    return cost;
}

static void flip(Buffer *bytes, size_t start, size_t size) {
    FOREACH(byte, bytes->data + start, MIN(size, bytes->length - start))
        *byte ^= 0x55;
}

static Cost cost_of_flip(File *file, size_t start, size_t size) {
    flip(&file->packed, start, size);
    Cost cost = cost_of(&file->packed, &file->plain, 0, 0);
    flip(&file->packed, start, size);
    assert_int_equal(cost.error, 0);
    return cost;
}

static void test_any_bad_byte_costs_nothing(void **state) {
    (void)state;
    static const size_t sizes[] = {1, 3 * KIB, 12 * KIB};
    FOREACH(size, sizes, ELEMENTS(sizes)) {
        AUTO(file_done) File file = rotated(*size);
        for (size_t at = 0; at < file.packed.length; at++) {
            Cost cost = cost_of_flip(&file, at, 1);
            assert_int_equal(cost.lost_bytes, 0);
            assert_int_equal(cost.mended_sectors, at < file.data_bytes);
            assert_false(cost.damage_told);
        }
    }
}

static void test_any_bad_block_costs_nothing(void **state) {
    (void)state;
    AUTO(file_done) File file = rotated(400 * KIB);
    for (size_t block = 0; block * BLOCK < file.packed.length; block++) {
        Cost changed = cost_of_flip(&file, block * BLOCK, BLOCK), failed = cost_of(&file.packed, &file.plain, block, 1);
        assert_int_equal(changed.lost_bytes + failed.lost_bytes, 0);
        assert_int_equal(changed.mended_sectors > 0, block * BLOCK < file.data_bytes);
        assert_int_equal(failed.mended_sectors, changed.mended_sectors);
    }
}

static void test_parity_mends_a_sixteenth_and_adds_little_more(void **state) {
    (void)state;
    AUTO(file_done) File file = rotated(2048 * KIB);
    assert_int_equal(cost_of_flip(&file, 240 * PARITY_SECTOR, file.data_bytes / 16).lost_bytes, 0);
    assert_true(file.packed.length - file.data_bytes < file.data_bytes / 14 + BLOCK);
}

static void test_damage_past_repair_costs_its_frames(void **state) {
    (void)state;
    AUTO(file_done) File file = rotated(400 * KIB);
    Cost cost = cost_of_flip(&file, file.data_bytes / 2, file.data_bytes / 8);
    assert_in_range(cost.lost_bytes, 1, 2 * 64 * KIB);
    assert_true(cost.damage_told);
}

static void test_file_that_is_cut_short_gives_what_comes_before(void **state) {
    (void)state;
    AUTO(file_done) File file = rotated(160 * KIB);
    for (size_t size = KIB; size < file.data_bytes; size += KIB) {
        Cost cost = cost_of(&(Buffer){.data = file.packed.data, .length = size}, &file.plain, 0, 0);
        size_t cut_off = file.plain.length * (file.data_bytes - size) / file.data_bytes;
        assert_in_range(cost.lost_bytes, 1, cut_off + BLOCK + 5 * LINE_BYTES);
    }
}

static void test_bad_block_in_a_plain_file_costs_its_lines(void **state) {
    (void)state;
    AUTO(file_done) File file = rotated(400 * KIB);
    Cost cost = cost_of(&file.plain, &file.plain, 3, 1);
    assert_in_range(cost.lost_bytes, BLOCK, BLOCK + 2 * LINE_BYTES);
    assert_true(cost.damage_told && cost.error == 0);
    assert_int_equal(cost_of(&file.plain, &file.plain, 3, LINES_MAX_BAD_BLOCKS).error, 0);
    assert_int_equal(cost_of(&file.plain, &file.plain, 3, LINES_MAX_BAD_BLOCKS + 1).error, -EIO);
}

static void test_files_joined_with_cat_read_whole_even_with_parity_cut_off(void **state) {
    (void)state;
    AUTO(file_done) File first = rotated(100 * KIB), second = rotated(2 * KIB);
    buffer_append(&first.plain, second.plain.data, second.plain.length);
    for (size_t size = first.packed.length; size > first.data_bytes + 8; size -= 500) {
        buffer_truncate(&first.packed, size);
        buffer_append(&first.packed, second.packed.data, second.packed.length);
        Cost cost = cost_of(&first.packed, &first.plain, 0, 0);
        assert_true(cost.lost_bytes == 0 && cost.mended_sectors == 0 && !cost.damage_told);
    }
}

static void test_damage_right_after_parity_is_told(void **state) {
    (void)state;
    AUTO(file_done) File first = rotated(2 * KIB), second = rotated(100 * KIB);
    flip(&second.packed, 0, 1);
    buffer_append(&first.plain, second.plain.data, second.plain.length);
    buffer_append(&first.packed, second.packed.data, second.packed.length);
    Cost cost = cost_of(&first.packed, &first.plain, 0, 0);
    assert_in_range(cost.lost_bytes, 1, 64 * KIB);
    assert_true(cost.damage_told);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_any_bad_byte_costs_nothing),
        SCRATCH_TEST(test_any_bad_block_costs_nothing),
        SCRATCH_TEST(test_parity_mends_a_sixteenth_and_adds_little_more),
        SCRATCH_TEST(test_damage_past_repair_costs_its_frames),
        SCRATCH_TEST(test_file_that_is_cut_short_gives_what_comes_before),
        SCRATCH_TEST(test_bad_block_in_a_plain_file_costs_its_lines),
        SCRATCH_TEST(test_files_joined_with_cat_read_whole_even_with_parity_cut_off),
        SCRATCH_TEST(test_damage_right_after_parity_is_told),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
