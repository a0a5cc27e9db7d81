/* The task iterator: counts every thread, and writes a record for each wanted one. It never sleeps and takes no lock.
 */
#include "scan/holder.bpf.h"
#include "scan/task_read.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define LONGEST_RUN_NS 30000000000ULL

/* Set by the engine. */
struct scan_request request;
__s32 spawner_pid;
__u32 ordinary_sleeps[SCAN_SLOTS]; /* the stamp of a sleep that is no stall */
__u32 known_sleeps[SCAN_SLOTS];    /* the stamp of a sleep whose record the engine has kept */
__u8 listed[SCAN_SLOTS / 8];       /* by the id in the engine's PID namespace, where the others go by the host's */
/* Set on both sides. */
struct scan_counts counts;
__u8 holders[SCAN_SLOTS / 8]; /* a bit for each task that another may be waiting for */

/* Private, but not static: clang splits a static structure in a way that makes the kernel refuse the program's BTF, and
 * without that the verifier takes a hundred times as long. */
__s32 host_own_pid, host_spawner_pid;
struct task_record record;
__u32 seen_bits; /* the state of the task at hand */
char seen_letter;
__u64 scan_clock; /* of this CPU's run queue; the engine clears it before each pass */

static __always_inline struct task_record *record_at_hand(void) {
    return &record;
}

/* An idle CPU's clocks stand still until it is next needed. This CPU's are up to date. */
static __always_inline __u64 scheduler_clock(void) {
    return own_queue_clock();
}

__noinline int note_reader(void) {
    host_own_pid = bpf_get_current_pid_tgid() >> 32;
    host_spawner_pid = -1;
    view = pid_view_of((struct task_struct *)bpf_get_current_task());
    return 0;
}

static __always_inline bool is_own(struct task_struct *task) {
    if (!host_own_pid)
        note_reader();
    if (host_spawner_pid < 0 && task->real_parent->tgid == host_own_pid && local_pid(task) == spawner_pid)
        host_spawner_pid = task->tgid;
    return task->tgid == host_own_pid || task->tgid == host_spawner_pid || task->real_parent->tgid == host_spawner_pid;
}

static __always_inline __u32 slot_of(int host_tid) {
    return host_tid & (SCAN_SLOTS - 1);
}

static __always_inline __u32 sleep_stamp(struct task_struct *task) {
    return (task_start_ns(task) + task->pid + task->nvcsw * 0x9e3779b1 + seen_bits) << 2 | 2;
}

static __always_inline bool is_frozen(struct task_struct *task) {
    return bpf_core_field_exists(task->frozen) ? BPF_CORE_READ_BITFIELD(task, frozen) : 0;
}

enum want {
    WANT_NOT,
    WANT_IF_NEW_SLEEP,
    WANT,
};

/* Also notes the state. */
__noinline int find_want(__u32 bits, __u32 host_tid, __u32 frozen) {
    __u32 slot = slot_of(host_tid);
    char state = task_state_letter(bits);
    seen_bits = bits;
    seen_letter = state;
    if (request.want_all || (state == 'D' && request.want_blocked) || (state == 'R' && request.want_running) ||
        holders[slot / 8] >> slot % 8 & 1)
        return WANT;
    bool suspect = (state == 'S' || state == 'I') && (request.want_sleepers || (request.want_frozen && frozen));
    return suspect ? WANT_IF_NEW_SLEEP : WANT_NOT;
}

__noinline int read_holder(void) {
    if (!request.want_holders)
        return 0;
    find_holder(record.address, record.state, request.queue_laps);
    record.hold = found;
    if (!found.address || found.kind == HOLD_QUEUED)
        return 0;
    record.hold.tid = local_tid(found.address);
    struct task_struct *holder = (void *)found.address;
    __u32 slot = slot_of(BPF_CORE_READ(holder, pid));
    holders[slot / 8] |= 1 << slot % 8;
    return 0;
}

__noinline int is_listed(__u64 task) {
    __u32 slot = slot_of(local_tid(task));
    return listed[slot / 8] >> slot % 8 & 1;
}

/* Where the kernel keeps no clocks, every sleeper is reported each time. */
static __always_inline bool is_sleeper_to_report(struct task_struct *task) {
    if (!request.most_asleep_ns || (seen_letter != 'S' && seen_letter != 'T' && seen_letter != 't') ||
        task->flags & PF_KTHREAD)
        return false;
    if (!bpf_core_field_exists(task->se.cfs_rq))
        return true;
    if (!scan_clock)
        scan_clock = own_queue_clock();
    struct sleep_clocks clocks = {};
    if (bpf_core_field_exists(task->sched_info.last_arrival))
        clocks.since_arrived_ns = scan_clock - task->sched_info.last_arrival;
    else if (!task->se.exec_start)
        return true;
    /* Most have slept for long, which takes only one read from memory to see. */
    if ((__s64)(clocks.since_arrived_ns - LONGEST_RUN_NS) > (__s64)request.most_asleep_ns)
        return false;
    struct rq *queue = task->se.cfs_rq->rq;
    clocks.last_run_ns = task->se.sum_exec_runtime - task->se.prev_sum_exec_runtime;
    clocks.lost_ns = queue->clock - queue->clock_task;
    sleep_clocks_set_left(&clocks, scan_clock, task->se.exec_start);
    __s64 asleep_ns = (__s64)clocks.since_left_ns;
    return (!request.least_asleep_ns || asleep_ns >= (__s64)request.least_asleep_ns) &&
           asleep_ns < (__s64)request.most_asleep_ns;
}

static __always_inline void read_entry(struct task_struct *task) {
    bool has_helper = bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs);
    read_registers(has_helper ? address_of((void *)bpf_task_pt_regs(task)) : 0);
}

static __always_inline bool is_on_cpu(struct task_struct *task) {
    return bpf_core_field_exists(task->on_cpu) ? BPF_CORE_READ_BITFIELD(task, on_cpu) : 0;
}

static __always_inline __u32 state_bits(struct task_struct *task) {
    return read_state_directly(task) | task->exit_state;
}

static __always_inline __u64 count_switches(struct task_struct *task) {
    return task->nvcsw + task->nivcsw;
}

/* Nothing holds a task still. If it runs while it is read, its state, call, holder and stack may be of different
 * waits. It then counts as on a CPU, where none of them is read. */
static __always_inline bool forget_wait_if_moved(struct task_struct *task, __u64 switches) {
    if (!is_on_cpu(task) && count_switches(task) == switches && state_bits(task) == seen_bits)
        return false;
    record.on_cpu = true;
    __builtin_memset(&record.registers, 0, sizeof(record.registers));
    __builtin_memset(&record.clocks, 0, sizeof(record.clocks));
    __builtin_memset(&record.hold, 0, sizeof(record.hold));
    return true;
}

static __always_inline void read_memory_lock(struct task_struct *task) {
    struct mm_struct___before_5_8 *old = (void *)task->mm;
    __u64 count = 0;
    if (bpf_core_field_exists(task->mm->mmap_lock.count))
        count = task->mm->mmap_lock.count.counter;
    else if (bpf_core_field_exists(old->mmap_sem.count))
        count = BPF_CORE_READ(old, mmap_sem.count.counter);
    record.memory_locked_up = count & (RWSEM_WRITE_LOCKED | RWSEM_HAS_WAITERS);
}

/* Returns the size of the record. */
static __always_inline __u64 read_task(struct task_struct *task, bool is_wanted, bool is_sleeper) {
    __builtin_memset(&record, 0, __builtin_offsetof(struct task_record, frames));
    record.address = address_of(task);
    record.state = seen_bits;
    record.is_sleeper = is_sleeper;
    if (!is_wanted) {
        record.only_sleeper = true;
        record.pid = local_pid(task);
        record.tid = local_tid(record.address);
        read_entry(task);
        return __builtin_offsetof(struct task_record, frames);
    }
    record.slot = slot_of(task->pid);
    record.sleep_stamp = sleep_stamp(task);
    __u64 switches = count_switches(task);
    record.on_cpu = is_on_cpu(task);
    read_memory_lock(task);
    __u32 known = known_sleeps[slot_of(task->pid)];
    if ((known & ~KNOWN_WITH_LOCK) == record.sleep_stamp && !record.on_cpu && !is_sleeper) {
        record.is_known = true;
        if (known & KNOWN_WITH_LOCK)
            read_holder();
        return __builtin_offsetof(struct task_record, start_ns);
    }
    record.frozen = is_frozen(task);
    read_identity(&record, task);
    read_counters(&record, task);
    if (record.on_cpu)
        return __builtin_offsetof(struct task_record, frames);

    if (seen_letter != 'R' && seen_letter != 'Z' && seen_letter != 'X') {
        read_entry(task);
        read_clocks();
        read_holder();
    }
    long size = bpf_get_task_stack(task, record.frames, sizeof(record.frames), 0);
    if (forget_wait_if_moved(task, switches) || size < 0 || size > (long)sizeof(record.frames))
        size = 0;
    record.frame_count = size / sizeof(__u64);
    return __builtin_offsetof(struct task_record, frames) + size;
}

SEC("iter/task")
int scan(struct bpf_iter__task *context) {
    struct task_struct *task = context->task;
    if (!task || is_own(task))
        return 0;
    /* Kernels before 6.1 cannot narrow the iterator. */
    bool in_scope = (!request.pid || local_pid(task) == request.pid) &&
                    (!request.tid || local_tid(address_of(task)) == request.tid);
    bool is_wanted = request.want_listed && is_listed(address_of(task));
    if (!in_scope && !is_wanted)
        return 0;

    int want = find_want(state_bits(task), task->pid, is_frozen(task));
    is_wanted |=
        want == WANT || (want == WANT_IF_NEW_SLEEP && ordinary_sleeps[slot_of(task->pid)] != sleep_stamp(task));
    bool is_sleeper = in_scope && is_sleeper_to_report(task);
    /* If the record does not fit, the kernel calls again for the same task. */
    if (((is_wanted || is_sleeper) &&
         bpf_seq_write(context->meta->seq, &record, read_task(task, is_wanted, is_sleeper)) < 0) ||
        !in_scope)
        return 0;
    counts.threads++;
    counts.running += seen_letter == 'R';
    counts.blocked += seen_letter == 'D';
    return 0;
}
