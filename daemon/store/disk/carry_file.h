/* Keeps entries over a reboot, in one file on the root filesystem, while the log directory is not mounted. Everything
 * here BLOCKS on the root disk: it runs in the writer process. */
#pragma once

#include "store/disk/log_directory.h"

#define CARRY_MAX_BYTES ((size_t)32 * 1024 * 1024)

typedef struct CarryFile {
    char *path;
    uint64_t end;       /* of its last whole batch; 0 until this process has looked */
    uint64_t delivered; /* how much of it the log directory has taken */
} CarryFile;

/* Creates the file if needed, appends the batch and syncs it. Returns 0, -EFBIG when the file is full, or another
 * negative errno. */
int carry_file_append(CarryFile *file, Cursor batch);
/* Writes the file's entries to the directory, and deletes it. Returns 0, also if there is no file that it could delete,
 * or an error of log_directory_write(). */
int carry_file_deliver(CarryFile *file, LogDirectory *directory, const LogLimits *limits);
