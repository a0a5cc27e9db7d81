/* Readings of block devices. */
#pragma once

#include "diagnose/evidence_round.h"

/* Its counters and state, and the devices that it is built on. BLOCKS on sysfs, and never on the device. */
void read_block_device(int root_fd, const ReadingRequest *request, Readings *out);
