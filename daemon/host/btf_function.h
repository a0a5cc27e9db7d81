/* One function's id in the kernel's BTF, found in place. libbpf would copy and index all of it, which takes twenty
 * times as long. Neither function blocks. */
#pragma once

#include "base/buffer.h"

/* Returns 0 if the function is not there, or the data is in a form that this does not know. */
uint32_t btf_find_function(const void *data, size_t size, const char *name);
/* Also returns 0 before Linux 6.16, where the kernel's BTF cannot be mapped. */
uint32_t btf_find_kernel_function(const char *name);
