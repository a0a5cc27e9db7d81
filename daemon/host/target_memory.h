/* Reads from a task's memory that bring no page in. Opening BLOCKS on its exec lock, and the rest on its mmap_lock. */
#pragma once

#include "base/buffer.h"

typedef struct TargetMemory {
    int pagemap_fd, mem_fd;
} TargetMemory;

#define TARGET_MEMORY_CLOSED ((TargetMemory){-1, -1})

/* `task_fd` is the task's directory in /proc. */
int target_memory_open(int task_fd, TargetMemory *ret);
void target_memory_close(TargetMemory *memory);
#define target_memory_close_cleanup target_memory_close

bool target_memory_is_resident(const TargetMemory *memory, uint64_t address, size_t size);
/* These return 0, or -EFAULT if a page is not resident. */
int target_memory_read(const TargetMemory *memory, uint64_t address, void *destination, size_t size);
int target_memory_read_path(const TargetMemory *memory, uint64_t address, Buffer *out);
