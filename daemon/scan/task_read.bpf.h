/* Fills in a task's record, for the task iterator and for the trace of wake-ups. */
#pragma once

#include "host/kernel.bpf.h"
#include "scan/kernel_stack.bpf.h"
#include "scan/task_scan.h"

/* The program defines these two. The record, which may be NULL, has the task's address. */
static __always_inline struct task_record *record_at_hand(void);
static __always_inline __u64 scheduler_clock(void);

struct pid_view view; /* of kstacks */

/* The verifier walks a global function once, and others once for each path that leads to them. So whatever branches is
 * global, and for that takes its task as a plain number. */

__noinline int local_tid(__u64 task) {
    return task_tid_in((struct task_struct *)task, &view);
}

/* The verifier lets a pointer become a number only through a copy. */
static __always_inline __u64 address_of(void *pointer) {
    __u64 address = 0;
    bpf_probe_read_kernel(&address, sizeof(address), &pointer);
    return address;
}

static __always_inline int local_pid(struct task_struct *task) {
    return local_tid((__u64)BPF_CORE_READ(task, group_leader));
}

/* As task_state_bits() without its call of a helper, for a pointer that the verifier trusts. */
static __always_inline __u32 read_state_directly(struct task_struct *task) {
    return bpf_core_field_exists(task->__state) ? task->__state : ((struct task_struct___before_5_14 *)task)->state;
}

/* As of the last time that the scheduler had work on this CPU, or 0 where it cannot be reached. */
static __always_inline __u64 own_queue_clock(void) {
    struct task_struct *current = (void *)bpf_get_current_task();
    return bpf_core_field_exists(current->se.cfs_rq) ? BPF_CORE_READ(current, se.cfs_rq, rq, clock) : 0;
}

/* /proc gives a kernel thread's name in full, and a worker's with its workqueue. */
__noinline int read_kernel_thread_name(void) {
    struct task_record *record = record_at_hand();
    if (!record)
        return 0;
    struct task_struct *task = (void *)record->address;
    if (!(record->flags & PF_KTHREAD) || !bpf_core_type_exists(struct kthread))
        return 0;
    struct kthread *kthread = bpf_core_field_exists(task->worker_private) ? BPF_CORE_READ(task, worker_private)
                                                                          : (void *)BPF_CORE_READ(task, set_child_tid);
    const char *full_name = bpf_core_field_exists(kthread->full_name) ? BPF_CORE_READ(kthread, full_name) : NULL;
    if (full_name)
        bpf_probe_read_kernel_str(record->comm, sizeof(record->comm), full_name);

    struct worker *worker = BPF_CORE_READ(kthread, data);
    if (record->flags & PF_WQ_WORKER && BPF_CORE_READ(worker, pool)) {
        record->work_sign = BPF_CORE_READ(worker, current_work) ? '+' : '-';
        bpf_core_read_str(record->work, sizeof(record->work), &worker->desc);
    }
    return 0;
}

__noinline int read_terminal(void) {
    struct task_record *record = record_at_hand();
    if (!record)
        return 0;
    struct task_struct *task = (void *)record->address;
    struct tty_struct *tty = BPF_CORE_READ(task, signal, tty);
    if (tty) {
        record->tty_major = BPF_CORE_READ(tty, driver, major);
        record->tty_minor = BPF_CORE_READ(tty, driver, minor_start) + BPF_CORE_READ(tty, index);
    }
    return 0;
}

static __always_inline void read_identity(struct task_record *record, struct task_struct *task) {
    record->pid = local_pid(task);
    record->tid = local_tid(record->address);
    record->ppid = local_pid(task->real_parent);
    record->uid = task->real_cred->euid.val;
    record->flags = task->flags;
    record->start_ns = task_start_ns(task);
    bpf_core_read_str(record->comm, sizeof(task->comm), &task->comm);
    read_kernel_thread_name();
    read_terminal();
}

static __always_inline void read_counters(struct task_record *record, struct task_struct *task) {
    record->runtime_ns = task->se.sum_exec_runtime;
    record->user_ns = task->utime;
    record->switches = task->nvcsw;
    if (bpf_core_field_exists(task->sched_info.run_delay))
        record->queued_ns = task->sched_info.run_delay;
    record->progress = task->min_flt + task->maj_flt;
    if (bpf_core_field_exists(task->ioac.rchar))
        record->progress += task->ioac.rchar + task->ioac.wchar + task->ioac.syscr + task->ioac.syscw;
    if (bpf_core_field_exists(task->ioac.read_bytes))
        record->progress += task->ioac.read_bytes + task->ioac.write_bytes;
}

__noinline int read_clocks(void) {
    struct task_record *record = record_at_hand();
    if (!record)
        return 0;
    struct task_struct *task = (void *)record->address;
    if (!bpf_core_field_exists(task->se.cfs_rq) || !bpf_core_field_exists(task->sched_info.last_arrival))
        return 0;
    __u64 now = scheduler_clock();
    struct rq *queue = BPF_CORE_READ(task, se.cfs_rq, rq);
    __u64 left = BPF_CORE_READ(task, se.exec_start), arrived = BPF_CORE_READ(task, sched_info.last_arrival);
    if (!now || !arrived)
        return 0;
    record->clocks = (struct sleep_clocks){
        .since_arrived_ns = now - arrived,
        .last_run_ns = record->runtime_ns - BPF_CORE_READ(task, se.prev_sum_exec_runtime),
        .lost_ns = BPF_CORE_READ(queue, clock) - BPF_CORE_READ(queue, clock_task),
    };
    sleep_clocks_set_left(&record->clocks, now, left);
    return 0;
}

__noinline int read_registers(__u64 regs) {
    struct task_record *record = record_at_hand();
    if (!record)
        return 0;
    struct task_struct *task = (void *)record->address;
    if (!regs)
        regs = (__u64)BPF_CORE_READ(task, stack) + (kernel_stack_bytes(record->address) ?: USUAL_STACK_BYTES) -
               bpf_core_type_size(struct pt_regs);
    if (!(record->flags & PF_KTHREAD))
        arch_read_user_registers((struct pt_regs *)regs, &task->thread_info, &record->registers);
    return 0;
}
