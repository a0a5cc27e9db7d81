#include "model/cause.h"

#include "base/text.h"

static const char *const names[CAUSE_COUNT] = {
    [CAUSE_UNKNOWN] = "unknown",
    [CAUSE_NFS] = "nfs",
    [CAUSE_CIFS] = "cifs",
    [CAUSE_CEPH] = "ceph",
    [CAUSE_CLUSTER_FS] = "cluster-fs",
    [CAUSE_FUSE] = "fuse",
    [CAUSE_BLOCK_IO] = "block-io",
    [CAUSE_MD_RAID] = "md-raid",
    [CAUSE_DEVICE_MAPPER] = "device-mapper",
    [CAUSE_ZFS] = "zfs",
    [CAUSE_FS_JOURNAL] = "fs-journal",
    [CAUSE_FS_FROZEN] = "fs-frozen",
    [CAUSE_CGROUP_FROZEN] = "cgroup-frozen",
    [CAUSE_WRITEBACK] = "writeback",
    [CAUSE_PAGE_IO] = "page-io",
    [CAUSE_MEMORY] = "memory",
    [CAUSE_MMAP_LOCK] = "mmap-lock",
    [CAUSE_INODE_LOCK] = "inode-lock",
    [CAUSE_RTNL_LOCK] = "rtnl-lock",
    [CAUSE_KERNEL_LOCK] = "kernel-lock",
    [CAUSE_KERNEL_SYNC] = "kernel-sync",
    [CAUSE_PROCESS_WAIT] = "process-wait",
    [CAUSE_DRIVER] = "driver",
    [CAUSE_KERNEL_SPIN] = "kernel-spin",
};

const char *cause_name(Cause cause) {
    return names[cause];
}

int cause_from_name(const char *name, Cause *ret) {
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (streq(names[cause], name)) {
            *ret = cause;
            return 0;
        }
    return -EINVAL;
}
