/* The kernel's bits for a task's state and flags, and its PID namespace. Usable from BPF. */
#pragma once

#include <linux/types.h>

#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED 0x4
#define TASK_TRACED 0x8
#define TASK_EXIT_DEAD 0x10
#define TASK_EXIT_ZOMBIE 0x20
#define TASK_PARKED 0x40
#define TASK_DEAD 0x80
#define TASK_WAKEKILL 0x100
#define TASK_NOLOAD 0x400
#define TASK_RTLOCK_WAIT 0x1000
#define TASK_FROZEN 0x8000

#define PF_EXITING 0x4
#define PF_WQ_WORKER 0x20
#define PF_KTHREAD 0x200000

/* A PID namespace. Zeroed, it is the host's. */
struct pid_view {
    __u64 address;
    __u32 level;
};

/* The letter that ps shows for the state and exit_state bits together. */
static inline __attribute__((always_inline)) char task_state_letter(unsigned bits) {
    if (bits & (TASK_EXIT_ZOMBIE | TASK_EXIT_DEAD))
        return bits & TASK_EXIT_ZOMBIE ? 'Z' : 'X';
    if (bits & TASK_INTERRUPTIBLE)
        return 'S';
    if (bits & (TASK_UNINTERRUPTIBLE | TASK_RTLOCK_WAIT | TASK_FROZEN))
        return bits & TASK_NOLOAD ? 'I' : 'D';
    if (bits & (TASK_STOPPED | TASK_TRACED))
        return bits & TASK_TRACED ? 't' : 'T';
    if (bits & (TASK_PARKED | TASK_DEAD))
        return bits & TASK_PARKED ? 'P' : 'X';
    return 'R';
}
