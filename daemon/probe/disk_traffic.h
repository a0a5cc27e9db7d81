/* The counters of the disk below a device, together with those of the processes that use it. */
#pragma once

#include "helper/pool.h"
#include "model/reading.h"

/* Has a probe helper read them. Never blocks. The callback is that of a JobOrder. */
void disk_traffic_fetch(Pool *probes, const char *device, void (*on_reply)(int result, Cursor *reply, void *userdata),
                        void *userdata);
/* From that reply: a READING_DEVICE and its READING_IO_USERS, or nothing. */
Readings disk_traffic_unpack(int result, Cursor *reply);
