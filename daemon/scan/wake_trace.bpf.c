/* Writes a record for each long sleep in D, at its end. The tracepoint runs in the waker, while the sleeper's stack is
 * still in place, and the scheduler's clocks say when the sleep began. So nothing is kept between two events. */
#include "host/maps.bpf.h"
#include "host/paths.bpf.h"
#include "scan/task_read.bpf.h"
#include "scan/wake_record.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define FRAMES_BYTES (SCAN_MAX_FRAMES * sizeof(__u64))
#define MAX_TAIL_BYTES 2048 /* a power of two */
#define S_IFMT 0170000
#define S_IFDIR 0040000
#define S_IFBLK 0060000
#define S_IFREG 0100000

_Static_assert(2 * FRAMES_BYTES + 2 * PATH_PARTS_BYTES <= MAX_TAIL_BYTES, "a record fits");

struct inode {
    unsigned short i_mode;
    __u32 i_rdev;
} CORE;

struct file {
    struct path f_path;
    struct inode *f_inode;
} CORE;

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
} CORE;

struct files_struct {
    struct fdtable *fdt;
} CORE;

struct mount {
    struct vfsmount mnt;
    int mnt_id;
} CORE;

struct nameidata {
    struct path path;
} CORE;

struct task_struct___wake {
    struct nameidata *nameidata;
    struct files_struct *files;
} CORE;

/* Set by kstacks. */
__u64 min_wait_ns;
__s64 clock_offset_ns; /* of the scheduler's clock from the monotonic one */
__s32 own_pid, spawner_pid;
/* Read by it. */
__s64 seen_offset_ns;
bool has_clocks;
struct wake_losses losses;

struct scratch {
    struct wake_record record;
    char room[MAX_TAIL_BYTES + PATH_PARTS_ROOM];
};

/* The tracepoint runs with interrupts off, so one for each CPU is enough. */
SCRATCH_MAP(scratches, struct scratch);
RING_MAP(wakeups, WAKE_RING_BYTES);

static __always_inline struct wake_record *wake_at_hand(void) {
    __u32 zero = 0;
    return bpf_map_lookup_elem(&scratches, &zero);
}

static __always_inline struct task_record *record_at_hand(void) {
    struct wake_record *wake = wake_at_hand();
    return wake ? &wake->task : NULL;
}

/* The run queue's own clock is of no use here: it is up to a tick old on a busy CPU, and on an idle one it has stood
 * still until this very interrupt. */
static __always_inline __u64 scheduler_clock(void) {
    return bpf_ktime_get_ns() + clock_offset_ns;
}

static __always_inline char *tail_end(struct wake_record *wake) {
    return (char *)wake + WAKE_HEAD_BYTES + (wake->tail_bytes & (MAX_TAIL_BYTES - 1));
}

__noinline __u64 measure_sleep(void) {
    struct task_record *record = record_at_hand();
    if (!record)
        return 0;
    struct task_struct *task = (void *)record->address;
    record->runtime_ns = BPF_CORE_READ(task, se.sum_exec_runtime);
    read_clocks();
    return sleep_length_ns(&record->clocks);
}

__noinline int add_cgroup(void) {
    struct wake_record *wake = wake_at_hand();
    if (!wake)
        return 0;
    wake->cgroup_bytes = read_cgroup_path((void *)wake->task.address, tail_end(wake));
    wake->tail_bytes += wake->cgroup_bytes;
    return 0;
}

static __always_inline void note_mount(struct wake_file *file, struct vfsmount *mount) {
    struct mount *whole = (void *)mount - bpf_core_field_offset(struct mount, mnt);
    file->mount_id = BPF_CORE_READ(whole, mnt_id);
    file->device = BPF_CORE_READ(mount, mnt_sb, s_dev);
}

/* Whether the argument is a descriptor at all is for kstacks to say, which knows the system calls. */
__noinline int add_file(void) {
    struct wake_record *wake = wake_at_hand();
    if (!wake || wake->task.flags & PF_KTHREAD)
        return 0;
    struct task_struct___wake *task = (void *)wake->task.address;
    struct vfsmount *mount = bpf_core_field_exists(task->nameidata) ? BPF_CORE_READ(task, nameidata, path.mnt) : NULL;
    if (mount) {
        note_mount(&wake->file, mount);
        wake->file.from_lookup = true;
        return 0;
    }

    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    __u32 fd = wake->task.registers.args[0];
    struct file *file = NULL;
    if (wake->task.registers.number >= 0 && fd < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + fd);
    __u32 type = BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT;
    if (type != S_IFREG && type != S_IFDIR && type != S_IFBLK)
        return 0;
    mount = BPF_CORE_READ(file, f_path.mnt);
    note_mount(&wake->file, mount);
    if (type == S_IFBLK)
        wake->file.device = BPF_CORE_READ(file, f_inode, i_rdev);
    wake->path_bytes = read_file_path(mount, BPF_CORE_READ(file, f_path.dentry), tail_end(wake));
    wake->tail_bytes += wake->path_bytes;
    return 0;
}

__noinline int is_kept(__u64 address) {
    struct task_struct *task = (void *)address;
    int pid = local_pid(task);
    return pid && pid != own_pid && pid != spawner_pid && local_pid(BPF_CORE_READ(task, real_parent)) != spawner_pid;
}

static __always_inline __u32 count_frames(struct wake_record *wake, long size) {
    __u32 count = size > 0 ? (__u64)size / sizeof(__u64) : 0;
    wake->tail_bytes += count * sizeof(__u64);
    return count;
}

/* Inlined, as the kernel would have to unwind a frame of its own. */
static __always_inline void describe(void *context, struct task_struct *task, struct wake_record *wake) {
    read_identity(&wake->task, task);
    read_counters(&wake->task, task);
    bool has_helper = bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs);
    read_registers(has_helper ? address_of((void *)bpf_task_pt_regs(task)) : 0);
    wake->task.frame_count = count_frames(wake, bpf_get_task_stack(task, wake->task.frames, FRAMES_BYTES, 0));

    /* Only the stack tells whether this is an interrupt. */
    wake->waker_frame_count = count_frames(wake, bpf_get_stack(context, tail_end(wake), FRAMES_BYTES, 0));
    wake->waker_tid = local_tid(bpf_get_current_task());
    if (wake->waker_tid)
        bpf_get_current_comm(wake->waker_comm, sizeof(wake->waker_comm));
    add_cgroup();
    add_file();
}

/* kstacks comes by itself now and then, and is woken only when the ring fills. A full ring costs no stack walk. */
static __always_inline bool write_record(void *context, struct task_struct *task, struct wake_record *wake) {
    __u64 unread = bpf_ringbuf_query(&wakeups, BPF_RB_AVAIL_DATA);
    if (unread > WAKE_RING_BYTES - WAKE_HEAD_BYTES - MAX_TAIL_BYTES)
        return false;
    describe(context, task, wake);
    __u64 size = WAKE_HEAD_BYTES + (wake->tail_bytes & (2 * MAX_TAIL_BYTES - 1));
    return size <= WAKE_HEAD_BYTES + MAX_TAIL_BYTES &&
           bpf_ringbuf_output(&wakeups, wake, size,
                              unread > WAKE_RING_BYTES / 16 ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0;
}

/* Every wake-up of the machine comes through here, so the first tests read nothing but the task itself. */
SEC("tp_btf/sched_waking") int on_waking(__u64 *context) {
    struct task_struct *task = (void *)context[0];
    __u32 state = read_state_directly(task);
    if ((state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) != TASK_UNINTERRUPTIBLE)
        return 0;
    if (!bpf_core_field_exists(task->sched_info.last_arrival) ||
        (__s64)(scheduler_clock() - task->sched_info.last_arrival) < (__s64)min_wait_ns)
        return 0;
    /* It has set its state, and has not got as far as sleeping. */
    if (bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ_BITFIELD(task, on_cpu))
        return 0;

    __u64 address = address_of(task);
    struct wake_record *wake = wake_at_hand();
    if (!wake || !is_kept(address))
        return 0;
    __builtin_memset(wake, 0, WAKE_HEAD_BYTES);
    wake->task.address = address;
    wake->task.state = state;
    wake->end_ns = bpf_ktime_get_ns();
    wake->length_ns = measure_sleep();
    if (wake->length_ns >= min_wait_ns && !write_record(context, task, wake)) {
        __sync_fetch_and_add(&losses.waits, 1);
        __sync_fetch_and_add(&losses.total_ns, wake->length_ns);
    }
    return 0;
}

/* Run by kstacks itself, just after it has made the scheduler bring its CPU's clock up to date. */
SEC("raw_tp") int look_at_caller(void *context) {
    struct task_struct *current = (void *)bpf_get_current_task();
    __u64 clock = own_queue_clock();
    seen_offset_ns = clock - bpf_ktime_get_ns();
    has_clocks = clock && bpf_core_field_exists(current->sched_info.last_arrival);
    view = pid_view_of(current);
    return 0;
}
