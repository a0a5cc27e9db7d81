/* The last step of a shutdown signals every process, and waits up to three minutes for those that do not end. */
#pragma once

#include <errno.h>

/* For a helper that may be stuck in D on its disk. systemd neither signals nor waits for a process of root whose
 * command line starts with '@'. The helper still ends with the spawner. Never blocks. */
static inline void final_kill_exempt_self(void) {
    program_invocation_name[0] = '@';
}
