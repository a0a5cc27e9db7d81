/* The probe jobs that open what the unwinder reads: binaries, their debug files, and the symbol maps of JITs.
 *
 * The descriptors go straight to the unwinder's socket, never through the caller: even close() waits for a hung FUSE
 * server. Nothing here blocks. */
#pragma once

#include "helper/pool.h"
#include "host/mappings.h"
#include "model/task.h"

typedef enum FileRole {
    FILE_NONE,
    FILE_BINARY,
    FILE_DEBUG, /* of the binary with the same key otherwise */
    FILE_JIT_MAP,
} FileRole;

typedef struct FileKey {
    uint64_t role, device, inode; /* for a JIT's map, 0 and the pid */
    uint64_t path_hash;           /* btrfs subvolumes share their device and their inode numbers */
} FileKey;

/* The unwinder writes it, so nothing in it is trusted. */
typedef struct FileWant {
    FileKey key;
    char build_id[2 * 64 + 1], debug_link[256]; /* for a debug file; either may be empty */
} FileWant;

typedef struct FileOrder {
    FileWant want;
    pid_t tid;               /* any thread of the process */
    int copy_fd;             /* with the process's mappings */
    int mailbox_fd;          /* gets one message: the FileKey, with a descriptor for each file that may be the one */
    bool suspect;            /* this filesystem has timed out before */
    const Resource *avoided; /* filesystems to leave alone */
    size_t avoided_count;
} FileOrder;

/* That there is no debug file or map is no error: the message then has no descriptor. */
void code_file_submit(Pool *probes, const FileOrder *order, void (*on_done)(int result, void *userdata),
                      void *userdata);
const char *code_file_strerror(int error);

static inline FileKey file_key_of(const Mapping *mapping) {
    return (FileKey){FILE_BINARY, mapping->device, mapping->inode, hash_string(HASH_SEED, mapping->path)};
}

static inline FileKey file_key_as(FileKey key, FileRole role) {
    key.role = role;
    return key;
}

static inline uint64_t file_key_hash(const FileKey *key) {
    return hash_bytes(HASH_SEED, key, sizeof(*key));
}

static inline bool file_key_equal(const FileKey *a, const FileKey *b) {
    return memcmp(a, b, sizeof(*a)) == 0;
}
