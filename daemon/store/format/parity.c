/* The sectors of the data are dealt out to columns in turn, and the XOR of each column is kept. A checksum tells which
 * sector is bad, and the rest of its column gives it back. */
#include "store/format/parity.h"

#include <endian.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/file.h"
#include "base/text.h"

#define ROWS 16
#define FEWEST_COLUMNS (DISK_BLOCK / PARITY_SECTOR)
/* From this size on, the parity shares no disk block with the data. A smaller file would be mostly padding. */
#define ALIGN_FROM ((uint64_t)16 * 1024)
/* Without it the parity of a small file would be a copy, in which a reader that looks for frames would find some. */
#define INVERT 0xff
#define TAG "kstacks1"

typedef struct Header {
    uint32_t magic, size;
} Header;

typedef struct Footer {
    uint64_t data_bytes;
    char tag[8];
} Footer;

/* Offsets are from the end of the data. */
typedef struct Layout {
    uint64_t sectors, columns;
    uint64_t columns_at, sums_at, footer_at, size;
} Layout;

static Layout layout_of(uint64_t data_bytes) {
    Layout layout = {.sectors = howmany(data_bytes, PARITY_SECTOR)};
    layout.columns = MAX(howmany(layout.sectors, ROWS), FEWEST_COLUMNS);
    layout.columns_at = roundup(data_bytes + sizeof(Header), data_bytes < ALIGN_FROM ? 1 : DISK_BLOCK) - data_bytes;
    layout.sums_at = layout.columns_at + MIN(layout.columns * PARITY_SECTOR, data_bytes);
    layout.footer_at = layout.sums_at + layout.sectors * sizeof(uint32_t);
    layout.size = layout.footer_at + sizeof(Footer);
    return layout;
}

uint64_t parity_size(uint64_t data_bytes) {
    return layout_of(data_bytes).size;
}

static size_t sector_size(uint64_t data_bytes, uint64_t sector) {
    return MIN(data_bytes - sector * PARITY_SECTOR, PARITY_SECTOR);
}

static uint32_t checksum(const char *data, size_t size) {
    return htole32((uint32_t)hash_bytes(HASH_SEED, data, size));
}

static void xor_into(char *sum, const char *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        sum[i] = (char)(sum[i] ^ data[i]);
}

int parity_append(int fd, uint64_t data_bytes) {
    Layout layout = layout_of(data_bytes);
    AUTO(free) char *out = xcalloc(layout.size, 1);
    Header header = {htole32(ZSTD_MAGIC_SKIPPABLE_START), htole32(layout.size - sizeof(Header))};
    memcpy(out, &header, sizeof(header));
    memset(out + layout.columns_at, INVERT, layout.sums_at - layout.columns_at);
    for (uint64_t sector = 0; sector < layout.sectors; sector++) {
        char data[PARITY_SECTOR];
        size_t size = sector_size(data_bytes, sector);
        if (read_exactly(fd, sector * PARITY_SECTOR, data, size) < 0)
            return -EIO;
        xor_into(out + layout.columns_at + sector % layout.columns * PARITY_SECTOR, data, size);
        uint32_t sum = checksum(data, size);
        memcpy(out + layout.sums_at + sector * sizeof(sum), &sum, sizeof(sum));
    }
    Footer footer = {.data_bytes = htole64(data_bytes)};
    memcpy(footer.tag, TAG, sizeof(footer.tag));
    memcpy(out + layout.footer_at, &footer, sizeof(footer));
    return write_all(fd, out, layout.size);
}

Parity parity_find(int fd) {
    struct stat info;
    Footer footer;
    if (fstat(fd, &info) < 0 || !S_ISREG(info.st_mode) || (uint64_t)info.st_size < sizeof(footer) ||
        read_exactly(fd, info.st_size - sizeof(footer), &footer, sizeof(footer)) < 0 ||
        memcmp(footer.tag, TAG, sizeof(footer.tag)) != 0)
        return (Parity){.fd = fd};
    /* Files that were joined with cat end in the parity of the last one. */
    uint64_t data_bytes = le64toh(footer.data_bytes), size = info.st_size;
    return (Parity){fd, data_bytes < size && data_bytes + parity_size(data_bytes) == size ? data_bytes : 0};
}

/* Works a sector out from the parity and the other sectors of its column. */
static bool rebuild(const Parity *parity, const Layout *layout, uint64_t sector, char out[PARITY_SECTOR]) {
    uint64_t column = sector % layout->columns;
    size_t size = sector_size(parity->data_bytes, sector);
    if (read_exactly(parity->fd, parity->data_bytes + layout->columns_at + column * PARITY_SECTOR, out, size) < 0)
        return false;
    FOREACH(byte, out, size)
        *byte = (char)(*byte ^ INVERT);
    for (uint64_t other = column; other < layout->sectors; other += layout->columns) {
        char data[PARITY_SECTOR];
        size_t other_size = other == sector ? 0 : MIN(sector_size(parity->data_bytes, other), size);
        if (read_exactly(parity->fd, other * PARITY_SECTOR, data, other_size) < 0)
            return false;
        xor_into(out, data, other_size);
    }
    return true;
}

size_t parity_mend(const Parity *parity, uint64_t offset, char *data, size_t size) {
    Layout layout = layout_of(parity->data_bytes);
    uint64_t first = howmany(offset, PARITY_SECTOR);
    uint64_t end = offset + size >= parity->data_bytes ? layout.sectors : (offset + size) / PARITY_SECTOR;
    if (first >= end)
        return 0;
    AUTO(free) uint32_t *sums = xcalloc(end - first, sizeof(*sums));
    if (read_exactly(parity->fd, parity->data_bytes + layout.sums_at + first * sizeof(*sums), sums,
                     (end - first) * sizeof(*sums)) < 0)
        return 0;

    size_t mended = 0;
    for (uint64_t sector = first; sector < end; sector++) {
        char *found = data + (sector * PARITY_SECTOR - offset), rebuilt[PARITY_SECTOR];
        size_t length = sector_size(parity->data_bytes, sector);
        /* It may be the checksum that is bad, so a sector changes only into one that passes. */
        if (checksum(found, length) != sums[sector - first] && rebuild(parity, &layout, sector, rebuilt) &&
            checksum(rebuilt, length) == sums[sector - first]) {
            memcpy(found, rebuilt, length);
            mended++;
        }
    }
    return mended;
}
