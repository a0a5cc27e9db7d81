/* The status of a device-mapper device. */
#pragma once

#include "model/reading_request.h"

/* For a thin pool and a multipath map; any other gives an empty reading. It does not open the device, and lets no pool
 * write its metadata. BLOCKS, unkillably, on the locks of the map's targets. */
void read_map(int root_fd, const ReadingRequest *request, Reading *reading);

/* Pure. Takes the status of one target that is `sectors` long. */
void map_parse_status(const char *type, uint64_t sectors, const char *status, Reading *reading);
/* Pure. "my-vg/pool" of "my--vg-pool-tpool". The caller frees it. */
NEVER_NULL char *map_volume_name(const char *mapped_name);
