/* What wake_trace.bpf.c and wake_trace.c share. */
#pragma once

#include "host/path_parts.h"
#include "scan/task_scan.h"

#define WAKE_RING_BYTES (1 << 20)

/* The file that the first argument of a system call is a descriptor of, or the mount that a lookup has reached. */
struct wake_file {
    __s32 mount_id;
    __u32 device;      /* in the kernel's form: of its filesystem, or its own if it is a block device. 0 for none */
    __u32 from_lookup; /* and so it has no path */
};

/* It is followed by the task's frames, the waker's frames, the task's cgroup and the file's path, with no gaps. */
struct wake_record {
    __u64 end_ns, length_ns; /* on the monotonic clock */
    struct wake_file file;
    __s32 waker_tid; /* of the task that was current; 0 if that is outside the PID namespace, or idle */
    char waker_comm[16];
    __u32 waker_frame_count, cgroup_bytes, path_bytes;
    __u32 tail_bytes; /* all that follows */
    struct task_record task;
};

#define WAKE_HEAD_BYTES __builtin_offsetof(struct wake_record, task.frames)

/* The waits for which the ring had no room. */
struct wake_losses {
    __u64 waits, total_ns;
};
