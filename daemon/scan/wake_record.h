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

#define WAKE_MOST_STRETCH 10

/* The task clock has stood still for interrupts and stolen time, some of it during the sleep and some during the run
 * before. The loss is shared out by their lengths. A change of priority or cgroup restarts the count of that run, and
 * its first part then looks like a loss too. So a sleep is stretched only so far. */
static inline __attribute__((always_inline)) __u64 wake_length_ns(const struct sleep_clocks *clocks) {
    __s64 least = (__s64)clocks->since_left_ns, lost = (__s64)(clocks->since_arrived_ns - clocks->last_run_ns) - least;
    if (least <= 0 || lost <= 0)
        return least > 0 ? least : 0;
    __u64 believed = (__u64)lost < clocks->lost_ns ? (__u64)lost : clocks->lost_ns;
    __u64 per_mille = (__u64)least / ((least + clocks->last_run_ns) / 1000 + 1);
    __u64 length = least + believed * per_mille / 1000, most = (__u64)least * WAKE_MOST_STRETCH;
    return length < most ? length : most;
}
