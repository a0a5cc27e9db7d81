/* What a task waits on. All that is known about a cause is one row of the table in cause.c. The names are public, and
 * diagnose/classify.h decides between them. */
#pragma once

#include <assert.h>

#include "base/cleanup.h"
#include "model/edge.h"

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
    CAUSE_FILE_LOCK,
    CAUSE_FUTEX,
    CAUSE_PIPE,
    CAUSE_SOCKET,
    CAUSE_ASYNC_IO,
    CAUSE_CPU_WAIT,
    CAUSE_COUNT,
} Cause;

/* Names causes one by one with CAUSE_BIT(), and whole families by a trait. Test it with cause_in(). */
typedef uint64_t CauseSet;

#define MAX_CAUSES 48
static_assert(CAUSE_COUNT <= MAX_CAUSES, "the bits of a CauseSet above the causes are the traits");

#define CAUSE_BIT(cause) (UINT64_C(1) << (cause))
#define ANY_CAUSE UINT64_MAX

#define TRAIT_SUBSYSTEM CAUSE_BIT(MAX_CAUSES + 0)       /* it owns any generic wait inside it, such as one for a page */
#define TRAIT_NETWORK CAUSE_BIT(MAX_CAUSES + 1)         /* its client wakes up to send again */
#define TRAIT_ON_DISK CAUSE_BIT(MAX_CAUSES + 2)         /* only a filesystem on a block device can be behind it */
#define TRAIT_AWAITS_REQUESTS CAUSE_BIT(MAX_CAUSES + 3) /* a block device that completes nothing can be behind it */
#define TRAIT_WRITES CAUSE_BIT(MAX_CAUSES + 4)          /* it holds up only a task that writes */
#define TRAIT_NO_FILE CAUSE_BIT(MAX_CAUSES + 5)         /* the files that the task uses have nothing to do with it */
#define TRAIT_VAGUE CAUSE_BIT(MAX_CAUSES + 6)           /* two tasks with this cause need have nothing in common */
#define TRAIT_NOTICE CAUSE_BIT(MAX_CAUSES + 7)          /* somebody usually means it, so it never warns */
#define TRAIT_UNSEEN CAUSE_BIT(MAX_CAUSES + 8)          /* no stack gives it: a probe finds it, with its resource */
#define TRAIT_USER_LOCK CAUSE_BIT(MAX_CAUSES + 9)       /* a lock that programs take among themselves */
#define TRAIT_STREAM CAUSE_BIT(MAX_CAUSES + 10)         /* a wait for the other end */

/* Of two causes in one stall, the one in the later layer is nearer to the root. */
typedef enum CauseLayer {
    LAYER_UNKNOWN,
    LAYER_TASK, /* it waits for another task */
    LAYER_OTHER,
    /* From here on: storage. The waits on one filesystem, at any of these layers, are one stall. */
    LAYER_PAGE,
    LAYER_WRITEBACK,
    LAYER_JOURNAL,
    LAYER_BLOCK,
    LAYER_VOLUME,
    LAYER_FROZEN,
    LAYER_SERVER,
} CauseLayer;

/* What two tasks with the cause must have in common to be in one stall. */
typedef enum CauseScope {
    SCOPE_RESOURCE, /* the filesystem or device, or without one the unit and the stack */
    SCOPE_CGROUP,
    SCOPE_PROGRAM, /* the unit and the name */
    SCOPE_HOST,    /* nothing */
} CauseScope;

typedef struct CauseInfo {
    const char *name;
    CauseLayer layer;
    CauseScope scope;
    CauseSet traits;
    EdgeKind edge;          /* how it usually waits for another task, if it does */
    const char *held_under; /* of a lock: patterns for the functions whose callees run with it held */

    const char *headline;  /* "An NFS server is not answering" */
    const char *protocol;  /* "NFS", for the headline that names the server */
    const char *waits_for; /* "the NFS server"; task_waits_for() is more exact */
    const char *plural;    /* the same after "wait for", if that differs */
    const char *next;      /* "check the server and the route to it" */
} CauseInfo;

const CauseInfo *cause_info(Cause cause);
const char *cause_name(Cause cause);
/* Returns 0 or -EINVAL. */
int cause_from_name(const char *name, Cause *ret);
bool cause_in(Cause cause, CauseSet set);

/* Whether it is a wait for a filesystem's server, on this host or another. */
static inline bool cause_is_remote(Cause cause) {
    return cause_info(cause)->layer == LAYER_SERVER;
}

/* Whether it is an ordinary sleep, which matters only because of where it leads. */
static inline bool cause_is_sleep(Cause cause) {
    return cause_in(cause, TRAIT_USER_LOCK | TRAIT_STREAM);
}

/* Whether it is a wait in any layer of storage, from the page cache to a server. */
static inline bool cause_is_storage(Cause cause) {
    return cause_info(cause)->layer >= LAYER_PAGE;
}
