/* Reads the path of a cgroup or a file, in the form that path_parts.h describes. It takes no lock. */
#pragma once

#include "host/kernel.bpf.h"
#include "host/path_parts.h"

struct kernfs_node {
    struct kernfs_node *__parent;
    const char *name;
} CORE;

struct kernfs_node___before_6_15 {
    struct kernfs_node *parent;
} CORE;

struct cgroup {
    struct kernfs_node *kn;
} CORE;

struct css_set {
    struct cgroup *dfl_cgrp;
} CORE;

struct task_struct___paths {
    struct css_set *cgroups;
} CORE;

struct sb_writers {
    int frozen;
} CORE;

struct super_block {
    __u32 s_dev;
    struct sb_writers s_writers;
} CORE;

struct qstr {
    const unsigned char *name;
} CORE;

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
} CORE;

struct vfsmount {
    struct dentry *mnt_root;
    struct super_block *mnt_sb;
} CORE;

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
} CORE;

/* Returns the new size, which is past PATH_PARTS_BYTES once the name did not fit or could not be read. */
static __always_inline __u64 add_part(char *parts, __u64 size, const void *name) {
    long added = bpf_probe_read_kernel_str(parts + (size & (PATH_PARTS_BYTES - 1)), PATH_PART_BYTES, name);
    return added > 0 ? size + added : PATH_PARTS_BYTES;
}

static __always_inline __u64 add_root(char *parts, __u64 size) {
    parts[size & (PATH_PARTS_BYTES - 1)] = '\0';
    return size + 1;
}

/* These fill PATH_PARTS_ROOM bytes at most. They return how many, or 0 for a path that is too long. */

/* In the hierarchy of cgroup v2. */
static __always_inline __u64 read_cgroup_path(struct task_struct *task, char *parts) {
    struct kernfs_node *node = BPF_CORE_READ((struct task_struct___paths *)task, cgroups, dfl_cgrp, kn);
    __u64 size = 0;
    for (int i = 0; i < PATH_PARTS_LEVELS && size < PATH_PARTS_BYTES; i++) {
        struct kernfs_node *parent = bpf_core_field_exists(node->__parent)
                                         ? BPF_CORE_READ(node, __parent)
                                         : BPF_CORE_READ((struct kernfs_node___before_6_15 *)node, parent);
        if (!parent)
            return add_root(parts, size);
        size = add_part(parts, size, BPF_CORE_READ(node, name));
        node = parent;
    }
    return 0;
}

/* From the root of its mount. */
static __always_inline __u64 read_file_path(struct vfsmount *mount, struct dentry *entry, char *parts) {
    struct dentry *root = BPF_CORE_READ(mount, mnt_root);
    __u64 size = 0;
    for (int i = 0; i < PATH_PARTS_LEVELS && size < PATH_PARTS_BYTES; i++) {
        if (entry == root)
            return add_root(parts, size);
        size = add_part(parts, size, BPF_CORE_READ(entry, d_name.name));
        entry = BPF_CORE_READ(entry, d_parent);
    }
    return 0;
}
