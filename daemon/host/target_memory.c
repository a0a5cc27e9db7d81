#include "host/target_memory.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "base/file.h"

#define PAGE_PRESENT (UINT64_C(1) << 63)

int target_memory_open(int task_fd, TargetMemory *ret) {
    AUTO(close) int pagemap_fd = openat(task_fd, "pagemap", O_RDONLY | O_CLOEXEC);
    int mem_fd = pagemap_fd < 0 ? -1 : openat(task_fd, "mem", O_RDONLY | O_CLOEXEC);
    if (mem_fd < 0)
        return -errno;
    *ret = (TargetMemory){TAKE_FD(pagemap_fd), mem_fd};
    return 0;
}

void target_memory_close(TargetMemory *memory) {
    close_cleanup(&memory->pagemap_fd);
    close_cleanup(&memory->mem_fd);
}

bool target_memory_is_resident(const TargetMemory *memory, uint64_t address, size_t size) {
    uint64_t page_size = getpagesize(), entry;
    if (address + size < address)
        return false;
    for (uint64_t page = address / page_size; page * page_size < address + size; page++)
        if (read_exactly(memory->pagemap_fd, page * sizeof(entry), &entry, sizeof(entry)) < 0 ||
            !(entry & PAGE_PRESENT))
            return false;
    return true;
}

int target_memory_read(const TargetMemory *memory, uint64_t address, void *destination, size_t size) {
    if (!target_memory_is_resident(memory, address, size))
        return -EFAULT;
    return read_exactly(memory->mem_fd, address, destination, size) < 0 ? -EFAULT : 0;
}

int target_memory_read_path(const TargetMemory *memory, uint64_t address, Buffer *out) {
    size_t page_size = getpagesize();
    buffer_truncate(out, 0);
    while (out->length < PATH_MAX) {
        size_t size = MIN(page_size - (address + out->length) % page_size, PATH_MAX - out->length);
        char *room = buffer_reserve(out, size);
        int r = target_memory_read(memory, address + out->length, room, size);
        size_t length = r < 0 ? 0 : strnlen(room, size);
        buffer_commit(out, length);
        if (length < size)
            return r;
    }
    return -ENAMETOOLONG;
}
