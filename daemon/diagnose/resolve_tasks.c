#include "diagnose/resolve_tasks.h"

#include "diagnose/classify.h"
#include "model/frame_pattern.h"

/* The longest-waiting ones are kept, so that the work stays in proportion to the number of tasks. */
#define MAX_CANDIDATES 1024
/* A holder has waited at least as long as those behind it, as far as samples can tell. */
#define ONSET_SLACK_US (3 * SEC)
/* The aliases by which the kernel asks for them: AF_NETLINK, NETLINK_SOCK_DIAG. */
#define SOCKET_LIST_MODULES "net-pf-16-proto-4-"

static bool may_hold(const Task *task, Cause lock) {
    return task->cause != lock && task->kernel_stack && stack_may_hold(task->kernel_stack, lock);
}

/* The waiter's own address space, that of the parent that vfork lent it, or the one that it reads through /proc. */
static int fit_mmap_lock(const Task *waiter, const Task *holder) {
    const char *in_proc = waiter->resource.path ? startswith(waiter->resource.path, "/proc/") : NULL;
    long read_pid = in_proc ? strtol(in_proc, NULL, 10) : 0;
    if (holder->pid == 0)
        return 0;
    if (read_pid)
        return holder->pid == read_pid;
    if (holder->pid == waiter->pid)
        return 2;
    return holder->pid == waiter->ppid && waiter->syscall && startswith(waiter->syscall, "execve");
}

static size_t directory_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) : 0;
}

/* The lock is that of the file, or of a directory on the waiter's way that the holder is changing. */
static int fit_inode_lock(const Task *waiter, const Task *holder) {
    const Resource *wanted = &waiter->resource, *held = &holder->resource;
    if (!wanted->mount || !streq(wanted->source, held->source) || !streq(wanted->mount, held->mount))
        return 0;
    if (!wanted->path || !held->path)
        return 1;
    if (streq(wanted->path, held->path))
        return 4;
    size_t length = directory_length(held->path);
    if (strncmp(wanted->path, held->path, length) != 0 || (wanted->path[length] != '/' && wanted->path[length]))
        return 1;
    return directory_length(wanted->path) == length ? 3 : 2;
}

static int fit_global_lock(const Task *waiter, const Task *holder) {
    (void)waiter, (void)holder;
    return 1;
}

static bool is_journal_thread(const Task *task, Cause lock) {
    (void)lock;
    return task->comm && startswith(task->comm, "jbd2/");
}

static int fit_journal(const Task *waiter, const Task *holder) {
    return waiter->resource.source && streq(waiter->resource.source, holder->resource.source) &&
           stack_has_frame(waiter->kernel_stack, 0, "jbd2_log_wait_commit");
}

/* A device is locked for as long as its driver probes it. */
static bool probes_device(const Task *task) {
    return task->cause != CAUSE_KERNEL_LOCK && stack_has_frame(task->kernel_stack, 0, "really_probe");
}

/* A query of the socket lists keeps its lock while modprobe loads a module for it. That query may be kstacks' own, and
 * so in no sample: then modprobe stands for it. */
static int fit_socket_lists(const Task *holder) {
    if (stack_has_frame(holder->kernel_stack, 0, "sock_diag_rcv_msg"))
        return 2;
    const Strings *words = &holder->cmdline;
    return words->count > 0 && startswith(words->items[words->count - 1], SOCKET_LIST_MODULES);
}

static bool may_hold_kernel_lock(const Task *task, Cause lock) {
    (void)lock;
    return probes_device(task) || fit_socket_lists(task);
}

static int fit_kernel_lock(const Task *waiter, const Task *holder) {
    if (stack_starts_in(waiter->kernel_stack, "sock_diag_rcv"))
        return fit_socket_lists(holder);
    return stack_starts_in(waiter->kernel_stack,
                           "uevent_show device_lock device_driver_lock driver_attach device_attach") &&
           probes_device(holder);
}

static const struct HolderRule {
    bool (*is_candidate)(const Task *task, Cause lock);
    int (*fit)(const Task *waiter, const Task *holder); /* the higher the better; 0 for no fit */
} rules[CAUSE_COUNT] = {
    [CAUSE_MMAP_LOCK] = {may_hold, fit_mmap_lock},
    [CAUSE_INODE_LOCK] = {may_hold, fit_inode_lock},
    [CAUSE_RTNL_LOCK] = {may_hold, fit_global_lock},
    [CAUSE_KERNEL_LOCK] = {may_hold_kernel_lock, fit_kernel_lock},
    [CAUSE_FS_JOURNAL] = {is_journal_thread, fit_journal},
};

/* A task that blocked long after the waiter did cannot be what held the waiter up. */
static bool came_later(const Task *holder, const Task *waiter) {
    return holder->since_exact && !holder->summed && holder->waited_us + ONSET_SLACK_US < waiter->waited_us / 2;
}

static const TaskList *find_candidates(Resolution *resolution, Cause cause) {
    struct HolderCandidates *candidates = &resolution->candidates[cause];
    if (TAKE_VALUE(candidates->found, true))
        return &candidates->tasks;

    FOREACH(vertex, resolution->graph->vertices, resolution->graph->task_count)
        if (task_is_blocked(vertex->task) && vertex->task->tid && rules[cause].is_candidate(vertex->task, cause))
            task_list_add(&candidates->tasks, vertex->task);
    if (candidates->tasks.count > 0)
        qsort(candidates->tasks.items, candidates->tasks.count, sizeof(Task *), compare_longest_wait_first);
    return &candidates->tasks;
}

static void infer_holder(Resolution *resolution, Task *waiter) {
    const TaskList *candidates = find_candidates(resolution, waiter->cause);
    int best = 0;
    FOREACH(holder, candidates->items, MIN(candidates->count, MAX_CANDIDATES)) {
        int fit = (*holder)->tid == waiter->tid ? 0 : rules[waiter->cause].fit(waiter, *holder);
        if (fit <= best || came_later(*holder, waiter))
            continue;
        best = fit;
        waiter->blocked_by = (TaskEdge){(*holder)->tid, resolution->edge, CERTAINTY_LIKELY};
        task_set_missing(waiter, FIELD_BLOCKED_BY, NOT_MISSING);
    }
}

void resolve_stated_holder(Resolution *resolution) {
    const TaskEdge *stated = &resolution->task->blocked_by;
    if (!stated->tid || stated->kind != resolution->edge)
        return;
    size_t holder = graph_find_task(resolution->graph, stated->tid);
    if (holder != NO_VERTEX)
        graph_add_edge(resolution->graph, resolution->from, (Edge){stated->kind, stated->certainty, holder});
}

void resolve_holder(Resolution *resolution) {
    Task *task = resolution->task;
    bool has_rule = rules[task->cause].fit && cause_info(task->cause)->edge == resolution->edge;
    if (resolution->may_infer && has_rule && task_is_blocked(task) && !task->blocked_by.tid)
        infer_holder(resolution, task);
    resolve_stated_holder(resolution);
}
