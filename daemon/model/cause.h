/* What a task waits on. The names are public; diagnose/classify.h decides between them. */
#pragma once

typedef enum Cause {
    CAUSE_UNKNOWN,
    CAUSE_NFS,
    CAUSE_CIFS,
    CAUSE_CEPH,
    CAUSE_CLUSTER_FS,
    CAUSE_FUSE,
    CAUSE_BLOCK_IO,
    CAUSE_MD_RAID,
    CAUSE_DEVICE_MAPPER,
    CAUSE_ZFS,
    CAUSE_FS_JOURNAL,
    CAUSE_FS_FROZEN,
    CAUSE_CGROUP_FROZEN,
    CAUSE_WRITEBACK,
    CAUSE_PAGE_IO,
    CAUSE_MEMORY,
    CAUSE_MMAP_LOCK,
    CAUSE_INODE_LOCK,
    CAUSE_RTNL_LOCK,
    CAUSE_KERNEL_LOCK,
    CAUSE_KERNEL_SYNC,
    CAUSE_PROCESS_WAIT,
    CAUSE_DRIVER,
    CAUSE_KERNEL_SPIN,
    CAUSE_COUNT,
} Cause;

const char *cause_name(Cause cause);
/* Returns 0 or -EINVAL. */
int cause_from_name(const char *name, Cause *ret);
