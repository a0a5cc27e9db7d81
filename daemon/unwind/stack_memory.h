/* Copies stacks out of another process. It reads resident pages only: a fault would hold the target's mmap_lock while
 * it waits for a disk. These functions BLOCK on that lock and on the exec lock: probe helpers only. */
#pragma once

#include "host/target_memory.h"
#include "unwind/stack_copy.h"

typedef struct StackMemory {
    TargetMemory target;
    Mappings mappings;
    size_t budget; /* the most bytes to copy of one stack */
} StackMemory;

#define STACK_MEMORY_CLOSED ((StackMemory){.target = TARGET_MEMORY_CLOSED})

/* `task_fd` is the /proc directory of any live thread. Returns 0, -ENODATA if it has no memory, or another errno. */
int stack_memory_open(StackMemory *memory, int task_fd, size_t budget);
void stack_memory_close(StackMemory *memory);
#define stack_memory_close_cleanup stack_memory_close

/* False once the process has ended or has run another program, so that the mappings are no longer its own. */
bool stack_memory_is_current(const StackMemory *memory);

/* Appends the pieces of a sleeping thread's stack. If that is an alternate signal stack, the interrupted one follows.
 */
void stack_memory_copy(const StackMemory *memory, uint64_t sp, Buffer *out);
/* Appends the stack of a perf sample, and as late pieces what lies beyond it. */
void stack_memory_extend(const StackMemory *memory, const StackPiece *sampled, Buffer *out);
