/* Block devices by their kernel names ("dm-3", "sda1"), from sysfs. These BLOCK on sysfs' own locks at most, never on
 * the device. They return new strings, or NULL where there is no such device. */
#pragma once

#include "host/host_files.h"

char *block_device_from_number(int root_fd, dev_t number);
/* From "/dev/sda1", "/dev/mapper/data" or "/dev/vg/data", without a look into /dev. */
char *block_device_from_path(int root_fd, const char *path);
/* The one spelling of its node: "/dev/mapper/data", "/dev/sda1". */
NEVER_NULL char *block_device_path(int root_fd, const char *name);
/* The disk that a partition is part of; any other device's own name. */
NEVER_NULL char *block_device_disk(int root_fd, const char *name);
/* The file or device behind a loop device, by the path that it was opened with. */
char *block_device_backing_file(int root_fd, const char *name);
/* 0 where there is no such device. */
dev_t block_device_number(int root_fd, const char *name);

typedef struct BlockState {
    bool known, suspended;
    uint64_t reading, writing; /* requests in flight */
} BlockState;

BlockState block_device_state(int root_fd, const char *name);
