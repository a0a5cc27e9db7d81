/* A mount namespace as /proc/PID/mountinfo describes it, and path lookup in it that asks no filesystem. Pure. */
#pragma once

#include <sys/types.h>

#include "base/text.h"

typedef struct Mount {
    int id, parent_id;
    dev_t device;
    const char *root;  /* the directory of the filesystem that is mounted: not "/" in a bind mount */
    const char *point; /* where */
    const char *fstype, *source;
    const char *options; /* of the superblock, still escaped */
} Mount;

typedef struct MountTable {
    Mount *items;
    size_t count;
    Strings storage;
} MountTable;

/* Skips lines that it cannot read. `root` is the root directory of the process whose view `text` is. */
MountTable mounts_parse(const char *text, const char *root);
void mounts_done(MountTable *table);
#define mounts_done_cleanup mounts_done
/* Undoes the kernel's \040 in place, and returns `text`. */
char *mounts_unescape(char *text);

/* The value of one of its superblock's options, or NULL. The caller frees it. */
char *mount_option(const Mount *mount, const char *name);

const Mount *mounts_find_id(const MountTable *table, int id);
/* The mount that best stands for a filesystem: the first of those that show the most of it. */
const Mount *mounts_find_device(const MountTable *table, dev_t device);

/* What follows `directory` in `path`: "" or "/rest". NULL if it is not within. */
const char *path_within(const char *path, const char *directory);

typedef struct PathWalk {
    const MountTable *table;
    const char *root; /* the task's root directory */
    bool follow_last;
    /* Gives the target if `path`, which is within `mount` and no mount point, is known to be a symbolic link. May be
     * NULL. */
    char *(*read_link)(const Mount *mount, const char *path, void *userdata);
    void *userdata;
} PathWalk;

/* Follows `path` as the kernel would. A relative one starts from `directory`, which is on `start` if that is not NULL.
 * Puts the absolute path in `out`, and returns its mount, or NULL if that is not in the table. */
const Mount *mounts_walk(const PathWalk *walk, const Mount *start, const char *directory, const char *path,
                         Buffer *out);
/* The mount of an absolute path without links. */
const Mount *mounts_find_path(const MountTable *table, const char *path);
