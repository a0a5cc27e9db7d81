/* Whole reads and writes. Each BLOCKS on whatever lies behind the file. They return 0 or a negative errno. */
#pragma once

#include "base/buffer.h"

/* Replace the content of `out` with at most `limit` bytes. They return 1 if they stopped at the limit. */
int read_fd(int fd, size_t limit, Buffer *out);
int read_file_at(int dir_fd, const char *path, size_t limit, Buffer *out);

/* A short read, for whatever reason, is -EIO. The descriptor keeps its position. */
int read_exactly(int fd, uint64_t offset, void *out, size_t size);

int write_all(int fd, const void *data, size_t size);
/* Writes "PATH.tmp" and renames it, so that a reader sees the old content or the new. */
int replace_file(const char *path, const void *data, size_t size, mode_t mode);
/* Like mkdir -p. `mode` is for the last component; parents get 0755. */
int make_directories(const char *path, mode_t mode);
