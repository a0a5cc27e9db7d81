/* One of the three files that are being written. Everything here BLOCKS on the log disk. */
#pragma once

#include "base/buffer.h"
#include "store/disk/folder.h"
#include "store/disk/log_tail.h"
#include "store/format/log_name.h"

typedef struct LiveFile {
    LogKind kind;
    int fd; /* -1 while closed */
    uint64_t bytes;
    uint64_t opener_bytes; /* of its first checkpoint, if this process wrote that */
    LogMark first, last;   /* as found on opening; never known for kstacks.log */
    bool unsynced;
} LiveFile;

typedef enum FileFate {
    FATE_IN_PLACE,
    FATE_MOVED,
    FATE_DESTROYED, /* deleted or cut short */
} FileFate;

LogNameText live_file_name(LogKind kind);

/* Opens or creates the file, and cuts off a torn last line. Whatever has the name and is not a log of kstacks, or with
 * `distrust` anything but an empty file, is renamed and never touched again. Returns 0, 1 if it did so, or a negative
 * errno. */
int live_file_open(LiveFile *file, int dir_fd, gid_t group, bool distrust);
FileFate live_file_fate(const LiveFile *file, int dir_fd);

/* These return 0 or a negative errno. After an error, take back what was begun with live_file_cut(). */
int live_file_append(LiveFile *file, const char *data, size_t size);
int live_file_sync(LiveFile *file);
void live_file_cut(LiveFile *file, uint64_t bytes);
