/* Readings of block devices, by their kernel names. These BLOCK on sysfs and on the lock of the mount namespaces, and
 * never on a device. */
#pragma once

#include "model/reading_request.h"

/* Its counters and state, and the devices that it is built on. */
void read_block_device(int root_fd, const ReadingRequest *request, Reading *reading);
/* The filesystem or device under a loop device. */
void read_backing_file(int root_fd, const ReadingRequest *request, Reading *reading);
/* The swap areas that are in use. Also BLOCKS on a swapon or swapoff. */
void read_swap(int root_fd, const ReadingRequest *request, Reading *reading);
/* The devices that are busy or unwell, and the mounts of a few servers. */
void read_suspects(int root_fd, const ReadingRequest *request, Reading *reading);
