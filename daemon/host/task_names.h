/* Names for the numbers that the kernel gives about a task. The caller frees them. */
#pragma once

#include <sys/types.h>

#include "model/task.h"

/* As ps spells it, or NULL for none. */
char *tty_name(dev_t device);
/* Whether the stack shows that a 32-bit program made the system call. NULL does not. */
bool stack_is_compat(const Stack *stack);
/* Whether it takes the stack to tell: only a program that is mapped low can be a 32-bit one. */
static inline bool entry_may_be_compat(const SyscallRegisters *entry) {
    return entry->known && entry->sp <= UINT32_MAX;
}
/* "fsync", or "syscall_999" for one that libseccomp does not know. */
NEVER_NULL char *syscall_name(long number, bool compat);
