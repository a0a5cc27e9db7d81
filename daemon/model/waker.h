/* The task or the interrupt that ended a wait. Pure. */
#pragma once

#include <sys/types.h>

#include "model/stack.h"

typedef struct Waker {
    pid_t tid;  /* 0 for an interrupt */
    char *comm; /* NULL for an interrupt */
    Stack *kernel_stack;
} Waker;

/* Frees the member and stores a copy of `source`. Either may be NULL. */
void waker_assign(Waker **member, const Waker *source);

/* From the stack of the CPU that woke a task, on which the task `tid` was current. If the stack shows an interrupt,
 * that task had no part in it, and its frames are left out. The result borrows `comm`, and has a new reference. */
Waker waker_from_stack(pid_t tid, const char *comm, const Stack *stack);
/* The length and start of the name of the function that says best what an interrupt was for, or 0. */
size_t waker_interrupt_handler(const Waker *waker, const char **ret_name);
