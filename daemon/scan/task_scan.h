/* What task_scan.bpf.c and bpf_engine.c share. */
#pragma once

#include "host/arch.h"
#include "scan/sleep_clocks.h"

#define SCAN_MAX_FRAMES 64 /* as /proc/PID/stack */
/* The program's tables are indexed by a thread id, modulo this. A collision costs one needless record. */
#define SCAN_SLOTS 65536

struct scan_request {
    __u64 least_asleep_ns, most_asleep_ns; /* of the sleepers to report; none if the second is 0 */
    __s32 pid, tid;                        /* if not 0, only this process or thread */
    __u8 want_blocked, want_running, want_all;
    __u8 want_frozen, want_sleepers; /* unless the sleep is known to be an ordinary one */
    __u8 want_holders;
    __u8 want_listed; /* in any process */
    __u8 queue_laps;  /* how far to follow a lock's queue, in laps of SCAN_LAP_STEPS */
};

#define SCAN_LAP_STEPS 16
#define SCAN_MAX_LAPS 32

struct scan_counts {
    __u32 threads, running, blocked;
};

enum hold_kind {
    HOLD_NONE,
    HOLD_QUEUED, /* the lock is out of reach; `address` is a task further ahead in its queue */
    HOLD_MUTEX_OWNER,
    HOLD_WRITER,      /* of an rwsem */
    HOLD_READER,      /* one of an rwsem's present readers */
    HOLD_LAST_READER, /* which may have left since */
    HOLD_CHILD,       /* of vfork */
};

/* Whom a task waits for. */
struct hold {
    __u64 lock;
    __u64 address; /* of the holder, or 0 if the lock names none */
    __s32 tid;     /* 0 if it is outside the PID namespace */
    __u32 kind;
};

/* In the table of known sleeps: the task's holder may change while it sleeps, and is to be found each time. */
#define KNOWN_WITH_LOCK 1U

/* Written up to its last frame, or for a task that is still in a known sleep up to `start_ns`. */
struct task_record {
    __u64 address;
    struct hold hold;
    __u8 is_known, memory_locked_up;
    __u64 start_ns, runtime_ns, user_ns, queued_ns, switches, progress;
    struct user_registers registers;
    struct sleep_clocks clocks;
    __s32 pid, tid, ppid;
    __u32 uid, state, flags, tty_major, tty_minor;
    __u32 slot, sleep_stamp;
    __u8 on_cpu, frozen;
    __u8 is_sleeper;   /* one of those to report */
    __u8 only_sleeper; /* and wanted for nothing else, so it has only its ids, state and registers */
    char work_sign;    /* of a workqueue worker: '+' in a work item, '-' after one */
    __u32 frame_count;
    char comm[64], work[32];
    __u64 frames[SCAN_MAX_FRAMES];
};
