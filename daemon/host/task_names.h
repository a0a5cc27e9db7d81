/* Names for the numbers that the kernel gives about a task. The caller frees them. */
#pragma once

#include <sys/types.h>

#include "model/stack.h"

/* As ps spells it, or NULL for none. */
char *tty_name(dev_t device);
/* Whether the stack shows that a 32-bit program made the system call. NULL does not. */
bool stack_is_compat(const Stack *stack);
/* "fsync", or "syscall_999" for one that libseccomp does not know. */
NEVER_NULL char *syscall_name(long number, bool compat);
