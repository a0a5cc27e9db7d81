#include "host/path_parts.h"

#include "base/text.h"

char *path_parts_join(const char *prefix, const char *parts, size_t size) {
    if (size == 0 || size > PATH_PARTS_BYTES)
        return NULL;
    Buffer path = {0};
    buffer_printf(&path, "%s%s", prefix, size == 1 ? "/" : "");
    for (size_t end = size - 1; end > 0;) {
        const char *before = memrchr(parts, '\0', end - 1);
        size_t start = before ? (size_t)(before + 1 - parts) : 0;
        buffer_putc(&path, '/');
        buffer_append(&path, parts + start, end - 1 - start);
        end = start;
    }
    return buffer_take(&path);
}
