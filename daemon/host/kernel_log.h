/* The kernel's log through syslog(2), for a container that may open no device of the host. Reading clears nothing. */
#pragma once

#include <stdbool.h>

/* Its last MiB, in lines such as "<3>[   81.234567] text", or NULL with errno set. The caller frees it. */
char *kernel_log_end(void);
bool kernel_log_is_readable(void);
