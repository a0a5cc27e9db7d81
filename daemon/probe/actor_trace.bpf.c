/* Keeps the last caller that froze each filesystem, suspended each map and stopped each process. A caller outside the
 * recorder's PID namespace is not kept, and only removes the one before. */
#include "host/paths.bpf.h"

#include "probe/actor_record.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define MAX_NAMESPACE_LEVELS 8
#define SIGSTOP 19
#define SIGTTOU 22
#define SIGNAL_STOP_STOPPED 0x1
#define SEND_SIG_PRIV 1
#define DM_SUSPEND_FLAG 0x2

struct ns_common {
    unsigned int inum;
} CORE;

struct pid_namespace {
    struct ns_common ns;
} CORE;

struct mm_struct___actor {
    unsigned long arg_start, arg_end;
} CORE;

struct signal_struct___actor {
    unsigned int flags;
} CORE;

/* The start of struct dm_ioctl, which is part of the ABI. */
struct map_request {
    __u32 version[3], data_size, data_start, target_count, open_count, flags, event_nr, padding;
    __u64 dev;
    char name[ACTOR_NAME_BYTES], uuid[ACTOR_NAME_BYTES];
};

const volatile __u32 own_namespace; /* the inode of the recorder's */
__u64 modules_loaded;

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 256);
    __type(key, struct actor_key);
    __type(value, struct actor_record);
} actors SEC(".maps");

static const struct actor_record empty;

/* Returns whether the task is within the recorder's namespace. */
static __always_inline bool find_own_view(struct task_struct *task, struct pid_view *ret) {
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    __u32 deepest = BPF_CORE_READ(pid, level);
    for (__u32 level = 0; level < MAX_NAMESPACE_LEVELS && level <= deepest; level++) {
        struct upid *upid = upid_at(pid, level);
        struct pid_namespace *namespace = BPF_CORE_READ(upid, ns);
        *ret = (struct pid_view){(__u64) namespace, level};
        if (BPF_CORE_READ(namespace, ns.inum) == own_namespace)
            return true;
    }
    return false;
}

static __always_inline void read_arguments(struct task_struct *task, struct actor_record *record) {
    struct mm_struct___actor *memory = (void *)BPF_CORE_READ(task, mm);
    unsigned long start = BPF_CORE_READ(memory, arg_start), length = BPF_CORE_READ(memory, arg_end) - start;
    if (length > ACTOR_ARGUMENT_BYTES)
        length = ACTOR_ARGUMENT_BYTES;
    if (bpf_probe_read_user(record->arguments, length, (void *)start) == 0)
        record->argument_bytes = length;
}

static __always_inline void note_call(enum actor_call call, __u64 object, bool has_caller) {
    struct task_struct *task = (void *)bpf_get_current_task();
    struct actor_key key = {call, object};
    struct pid_view view;
    if (!has_caller || !find_own_view(task, &view)) {
        bpf_map_delete_elem(&actors, &key);
        return;
    }
    bpf_map_update_elem(&actors, &key, &empty, BPF_ANY);
    struct actor_record *record = bpf_map_lookup_elem(&actors, &key);
    if (!record)
        return;
    record->pid = task_pid_in(task, &view);
    BPF_CORE_READ_STR_INTO(&record->comm, task, group_leader, comm);
    record->cgroup_bytes = read_cgroup_path(task, record->cgroup);
    read_arguments(task, record);
    record->time_ns = bpf_ktime_get_ns();
}

/* freeze_super(struct super_block *, ...). A second freeze fails. */
SEC("kprobe")
int on_freeze(struct pt_regs *regs) {
    struct super_block *filesystem = (void *)ARCH_FIRST_ARGUMENT(regs);
    if (BPF_CORE_READ_BITFIELD_PROBED(filesystem, s_writers.frozen) == 0)
        note_call(CALL_FREEZE, BPF_CORE_READ(filesystem, s_dev), true);
    return 0;
}

static __always_inline __u64 hash_name(const char *kernel_text) {
    char text[ACTOR_NAME_BYTES] = "";
    bpf_probe_read_kernel_str(text, sizeof(text), kernel_text);
    __u64 hash = 0xcbf29ce484222325;
    for (int i = 0; i < ACTOR_NAME_BYTES && text[i]; i++)
        hash = (hash ^ (__u8)text[i]) * 0x100000001b3;
    return *text ? hash : 0;
}

/* dev_suspend(struct file *, struct dm_ioctl *, ...), which also resumes. Unlike dm_suspend() it needs no knowledge of
 * a module's own types. */
SEC("kprobe")
int on_suspend(struct pt_regs *regs) {
    const struct map_request *request = (void *)ARCH_SECOND_ARGUMENT(regs);
    __u32 flags = 0;
    __u64 number = 0;
    bpf_probe_read_kernel(&flags, sizeof(flags), &request->flags);
    bpf_probe_read_kernel(&number, sizeof(number), &request->dev);
    if (!(flags & DM_SUSPEND_FLAG))
        return 0;
    char first = 0;
    bpf_probe_read_kernel(&first, 1, request->uuid);
    note_call(CALL_SUSPEND, hash_name(first ? request->uuid : request->name) ?: number, true);
    return 0;
}

/* The signal, its information and its target. A terminal sends its signals from whatever task happens to run. */
SEC("raw_tp/signal_generate")
int on_signal(struct bpf_raw_tracepoint_args *context) {
    int signal = (int)context->args[0];
    if (signal < SIGSTOP || signal > SIGTTOU)
        return 0;
    struct task_struct *target = (void *)context->args[2];
    struct signal_struct___actor *shared = (void *)BPF_CORE_READ(target, signal);
    struct pid_view view;
    if (!(BPF_CORE_READ(shared, flags) & SIGNAL_STOP_STOPPED) && find_own_view(target, &view))
        note_call(CALL_STOP, task_pid_in(target, &view), context->args[1] != SEND_SIG_PRIV);
    return 0;
}

SEC("raw_tp/module_load")
int on_module(void *context) {
    (void)context;
    __sync_fetch_and_add(&modules_loaded, 1);
    return 0;
}
