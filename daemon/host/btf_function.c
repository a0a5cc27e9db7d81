#include "host/btf_function.h"

#include <fcntl.h>
#include <linux/btf.h>
#include <string.h>
#include <sys/mman.h>

/* What follows a type's header, by its kind: a fixed part, and so much for each member. */
static const struct {
    uint8_t fixed, each;
} trailers[] = {
    [1] = {4, 0},   /* integer */
    [3] = {12, 0},  /* array */
    [4] = {0, 12},  /* structure */
    [5] = {0, 12},  /* union */
    [6] = {0, 8},   /* enumeration */
    [13] = {0, 8},  /* prototype */
    [14] = {4, 0},  /* variable */
    [15] = {0, 12}, /* section */
    [17] = {4, 0},  /* declaration tag */
    [19] = {0, 12}, /* 64-bit enumeration */
};

uint32_t btf_find_function(const void *data, size_t size, const char *name) {
    struct btf_header header;
    if (!cursor_copy(&CURSOR(data, size), &header, sizeof(header)) || header.magic != BTF_MAGIC ||
        header.version != 1 || (uint64_t)header.hdr_len + header.type_off + header.type_len > size ||
        (uint64_t)header.hdr_len + header.str_off + header.str_len > size)
        return 0;
    const char *body = (const char *)data + header.hdr_len, *strings = body + header.str_off;
    Cursor types = CURSOR(body + header.type_off, header.type_len);
    size_t name_size = strlen(name) + 1;

    struct btf_type type;
    for (uint32_t id = 1; cursor_copy(&types, &type, sizeof(type)); id++) {
        unsigned kind = BTF_INFO_KIND(type.info);
        if (kind >= ELEMENTS(trailers))
            return 0;
        if (kind == BTF_KIND_FUNC && type.name_off + name_size <= header.str_len &&
            memcmp(strings + type.name_off, name, name_size) == 0)
            return id;
        cursor_take(&types, trailers[kind].fixed + (size_t)trailers[kind].each * BTF_INFO_VLEN(type.info));
    }
    return 0;
}

uint32_t btf_find_kernel_function(const char *name) {
    AUTO(close) int fd = open("/sys/kernel/btf/vmlinux", O_RDONLY | O_CLOEXEC);
    off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    void *data = size <= 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return 0;
    uint32_t id = btf_find_function(data, size, name);
    munmap(data, size);
    return id;
}
