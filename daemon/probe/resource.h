/* From a task's operands to the file, mount and device that it waits on. */
#pragma once

#include "probe/operands.h"

/* BLOCKS as mount_cache.h and cached_links.h say, and never on the filesystem in question. All tasks on one filesystem
 * get the same `source` and `device`. Returns NULL, or why `ret` is left empty or is only a guess. */
const char *resource_find(int root_fd, const ResourceQuery *query, const Operands *operands, Resource *ret);

/* Pure. The device that a kernel thread is named after, as a kernel name or as "MAJOR:MINOR", or NULL. `*ret_cut` says
 * that the name may have lost its end. */
char *kernel_thread_device(const char *name, bool *ret_cut);
