/* A tree that stands in for /proc, /sys and /dev, as a cmocka fixture whose state is a FakeHost. */
#pragma once

#include "unit.h"

#include <ftw.h>

#include "host/host_files.h"

typedef struct FakeHost {
    char path[64];
    int fd;
} FakeHost;

static inline char *fake_prepare(const FakeHost *host, const char *name) {
    char *path = xasprintf("%s/%s", host->path, name);
    AUTO(free) char *parent = xstrndup(path, strrchr(path, '/') - path);
    assert_int_equal(make_directories(parent, 0755), 0);
    unlink(path);
    return path;
}

static inline void fake_file(const FakeHost *host, const char *name, const char *text) {
    AUTO(free) char *path = fake_prepare(host, name);
    assert_int_equal(replace_file(path, text, strlen(text), 0644), 0);
}

static inline void fake_link(const FakeHost *host, const char *name, const char *target) {
    AUTO(free) char *path = fake_prepare(host, name);
    assert_int_equal(symlink(target, path), 0);
}

/* `place` is "sda", or "sda/sda1" for a partition. */
static inline void fake_block_device(const FakeHost *host, const char *place, const char *number) {
    const char *slash = strchr(place, '/'), *name = slash ? slash + 1 : place;
    AUTO(free) char *target = xasprintf("../../block/%s", place), *dev = xasprintf("sys/block/%s/dev", place);
    AUTO(free) char *by_name = xasprintf("sys/class/block/%s", name);
    AUTO(free) char *by_number = xasprintf("sys/dev/block/%s", number);
    AUTO(free) char *partition = xasprintf("sys/block/%s/partition", place);
    fake_file(host, dev, number);
    fake_link(host, by_name, target);
    fake_link(host, by_number, target);
    if (slash)
        fake_file(host, partition, "1\n");
}

/* sda with two partitions, and dm-0, which is /dev/mapper/data. */
static inline void fake_disks(const FakeHost *host) {
    fake_block_device(host, "sda", "8:0");
    fake_block_device(host, "sda/sda1", "8:1");
    fake_block_device(host, "sda/sda2", "8:2");
    fake_block_device(host, "dm-0", "253:0");
    fake_file(host, "sys/block/dm-0/dm/name", "data\n");
}

static inline int fake_host_create(void **state) {
    FakeHost *host = *state = NEW(FakeHost);
    string_copy(host->path, sizeof(host->path), "/tmp/kstacks-test-XXXXXX");
    host->fd = mkdtemp(host->path) ? open(host->path, O_PATH | O_CLOEXEC) : -1;
    return host->fd < 0;
}

static inline int fake_remove(const char *path, const struct stat *status, int type, struct FTW *position) {
    (void)status, (void)type, (void)position;
    return remove(path);
}

static inline int fake_host_remove(void **state) {
    AUTO(free) FakeHost *host = *state;
    close(host->fd);
    return nftw(host->path, fake_remove, 16, FTW_DEPTH | FTW_PHYS);
}
