/* From a task's operands to the file, mount and device that it waits on. */
#pragma once

#include "probe/operands.h"

/* BLOCKS as mount_cache.h and cached_links.h say, and never on the filesystem in question. All tasks on one filesystem
 * get the same `source` and `device`. Returns NOT_MISSING, or why `ret` is left empty or is only a guess. */
Missing resource_find(int root_fd, const ResourceQuery *query, const Operands *operands, Resource *ret);
