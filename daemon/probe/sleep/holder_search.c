#include "probe/sleep/holder_search.h"

#include <uthash.h>

#include "base/word_list.h"
#include "host/host_files.h"
#include "probe/sleep/futex_call.h"

#define MAX_OPEN_FILES 262144
#define MAX_DESCRIPTORS 65536
#define MAX_RANKED_THREADS 1024
#define MAX_QUESTIONED_THREADS 64
#define MAX_RANKED_PROCESSES 256

/* Of the threads that could let a sleeper go on, the one with the highest says most about why none does. */
typedef enum HolderRank {
    RANK_GONE,
    RANK_PARENT,
    RANK_ASLEEP,
    RANK_RUNNING,
    RANK_HELD_UP, /* asleep on a lock, or on output */
    RANK_BLOCKED,
    RANK_STOPPED,
    RANK_TROUBLED,
} HolderRank;

typedef struct RankedProcess {
    pid_t pid, tid;
    HolderRank rank;
    bool is_whole; /* it has one thread, or all are stopped */
    UT_hash_handle hh;
} RankedProcess;

typedef struct FileListing {
    OpenFiles *files;
    pid_t pid, reader;
} FileListing;

void holder_search_done(HolderSearch *search) {
    RankedProcess *ranked = search->ranked;
    HASH_CLEAR(hh, search->ranked);
    while (ranked)
        free(TAKE_VALUE(ranked, ranked->hh.next));
    processes_done(&search->processes);
    free(search->files.items);
    free(search->socket_namespace);
    sockets_done(&search->sockets);
}

const Processes *holder_search_processes(HolderSearch *search) {
    Processes *all = &search->processes;
    if (TAKE_VALUE(search->has_processes, true))
        return all;
    *all = processes_list(search->root_fd);
    ProcStatus spawner = {0};
    proc_read_status(search->root_fd, &spawner, "proc/%d/status", getppid());
    size_t kept = 0;
    FOREACH(process, all->items, all->count)
        if (process->pid != spawner.pid && process->pid != spawner.ppid &&
            (!spawner.pid || process->ppid != spawner.pid))
            all->items[kept++] = *process;
    all->count = kept;
    return all;
}

static uint64_t key_of_target(const char *target) {
    return hash_string(HASH_SEED, basename(target));
}

static bool add_open_file(const char *fd, const char *target, void *userdata) {
    const FileListing *listing = userdata;
    OpenFiles *files = listing->files;
    if (!startswith(target, "anon_inode:") && !streq(target, "/dev/null"))
        *ARRAY_PUSH(files->items, files->count) =
            (OpenFile){key_of_target(target), listing->pid, listing->reader, (int)strtol(fd, NULL, 10)};
    return files->count >= MAX_OPEN_FILES;
}

static int compare_open_files(const void *a, const void *b) {
    uint64_t x = ((const OpenFile *)a)->key, y = ((const OpenFile *)b)->key;
    return (x > y) - (x < y);
}

static bool has_troubled_thread(const HolderSearch *search, pid_t pid) {
    FOREACH(thread, search->troubled->items, search->troubled->count)
        if (thread->pid == pid)
            return true;
    return false;
}

/* A main thread that has ended before the others has no descriptors. */
static pid_t living_thread(const HolderSearch *search, const ProcStatus *process) {
    AUTO(thread_set_done)
    ThreadSet threads = process->state == 'Z' ? process_threads(search->root_fd, process->pid, 2) : (ThreadSet){0};
    FOREACH(thread, threads.items, threads.count)
        if (thread->tid != process->pid)
            return thread->tid;
    return process->pid;
}

/* Those that are held up come first, in case the time or the room runs out. */
static void list_files(HolderSearch *search) {
    const Processes *all = holder_search_processes(search);
    search->is_partial = geteuid() != 0;
    for (int troubled = true; troubled >= false; troubled--)
        FOREACH(process, all->items, all->count) {
            if (has_troubled_thread(search, process->pid) != troubled)
                continue;
            FileListing listing = {&search->files, process->pid, living_thread(search, process)};
            search->is_partial |=
                thread_set_has(search->in_exec, process->pid) || search->files.count >= MAX_OPEN_FILES ||
                clock_now(CLOCK_MONOTONIC) > search->deadline_mono ||
                process_find_descriptor(search->root_fd, listing.reader, MAX_DESCRIPTORS, add_open_file, &listing);
        }
    if (search->files.count > 0)
        qsort(search->files.items, search->files.count, sizeof(OpenFile), compare_open_files);
}

OpenFiles holder_search_files(HolderSearch *search, const char *target) {
    if (!TAKE_VALUE(search->has_files, true))
        list_files(search);
    const OpenFiles *all = &search->files;
    if (!target || all->count == 0)
        return *all;
    uint64_t key = key_of_target(target);
    OpenFiles found = {bsearch(&(OpenFile){.key = key}, all->items, all->count, sizeof(OpenFile), compare_open_files),
                       0};
    while (found.items && found.items > all->items && found.items[-1].key == key)
        found.items--;
    while (found.items && found.items + found.count < all->items + all->count && found.items[found.count].key == key)
        found.count++;
    return found;
}

Missing holder_search_open_memory(const HolderSearch *search, const ThreadCall *call, TargetMemory *ret) {
    if (thread_set_has(search->memory_stuck, call->thread.pid))
        return MISSING(NOT_TRIED, "not tried: its memory map is locked");
    AUTO(close) int task_fd = host_open_task(search->root_fd, call->thread.pid, call->thread.tid);
    int r = task_fd < 0 ? task_fd : target_memory_open(task_fd, ret);
    return r < 0 ? missing_from_error(r) : NOT_MISSING;
}

static bool is_held_up(const HolderSearch *search, ThreadId thread) {
    AUTO(thread_call_done) ThreadCall call = {0};
    return !thread_set_has(search->in_exec, thread.pid) && thread_call_read(search->root_fd, thread, &call) >= 0 &&
           (name_in(call.name, "write* send* flock fcntl*") ||
            (startswith(call.name, "futex") && futex_may_be_mutex(call.args)));
}

static HolderRank rank_of_thread(const HolderSearch *search, ThreadId thread, const ProcStatus *status) {
    if (thread_set_has(search->troubled, thread.tid))
        return RANK_TROUBLED;
    if (state_is_stopped(status->state))
        return RANK_STOPPED;
    if (status->state != 'S')
        return status->state == 'D' ? RANK_BLOCKED : status->state == 'R' ? RANK_RUNNING : RANK_GONE;
    return status->threads <= MAX_QUESTIONED_THREADS && is_held_up(search, thread) ? RANK_HELD_UP : RANK_ASLEEP;
}

static const RankedProcess *rank_process(HolderSearch *search, pid_t pid) {
    RankedProcess *ranked;
    HASH_FIND_INT(search->ranked, &pid, ranked);
    if (ranked)
        return ranked;
    ranked = NEW(RankedProcess);
    ranked->pid = pid;
    HASH_ADD_INT(search->ranked, pid, ranked);

    AUTO(thread_set_done) ThreadSet threads = process_threads(search->root_fd, pid, MAX_RANKED_THREADS);
    FOREACH(thread, search->troubled->items, search->troubled->count)
        if (thread->pid == pid)
            thread_set_add(&threads, *thread);
    thread_set_sort(&threads);
    unsigned living = 0, stopped = 0;
    FOREACH(thread, threads.items, threads.count) {
        ProcStatus status;
        if (proc_read_status(search->root_fd, &status, "proc/%d/task/%d/status", pid, thread->tid) < 0)
            continue;
        HolderRank rank = rank_of_thread(search, *thread, &status);
        living += rank > RANK_GONE;
        stopped += rank == RANK_STOPPED;
        if (rank < ranked->rank || (rank == ranked->rank && thread->tid != pid))
            continue;
        ranked->rank = rank;
        ranked->tid = thread->tid;
    }
    ranked->is_whole = living == 1 || living == stopped;
    return ranked;
}

void holder_search_choose(HolderSearch *search, ThreadSet *processes, Sleep *sleep) {
    thread_set_sort(processes);
    const RankedProcess *best = NULL;
    HolderRank best_rank = RANK_GONE;
    ProcStatus own = {0};
    if (processes->count > 1)
        proc_read_status(search->root_fd, &own, "proc/%d/status", sleep->thread.pid);
    size_t ranked_count = 0, stopped_count = 0;
    FOREACH(process, processes->items, processes->count) {
        if (++ranked_count > MAX_RANKED_PROCESSES && !has_troubled_thread(search, process->pid))
            continue;
        const RankedProcess *ranked = rank_process(search, process->pid);
        stopped_count += ranked->rank == RANK_STOPPED && ranked->is_whole;
        /* The parent that set the two up may only have forgotten to close its copy. */
        bool is_forgetful = ranked->pid == own.ppid && ranked->rank > RANK_GONE && ranked->rank < RANK_STOPPED;
        HolderRank rank = is_forgetful ? RANK_PARENT : ranked->rank;
        if (rank > best_rank) {
            best = ranked;
            best_rank = rank;
        }
    }
    if (!best)
        return;
    sleep->holder = (ThreadId){best->tid, best->pid};
    sleep->certainty = (processes->count == 1 && best->is_whole) || stopped_count == processes->count
                           ? CERTAINTY_MEASURED
                           : CERTAINTY_LIKELY;
}

Missing holder_search_failure(const HolderSearch *search) {
    if (geteuid() != 0)
        return MISSING(DENIED, "no process of this user has it, and it takes root to look at the others");
    if (search->is_partial)
        return MISSING(NOT_TRIED, "not all processes could be searched");
    return MISSING(NOT_NAMED, "no descriptor here leads to it: it may be held on another host, outside this PID "
                              "namespace, or through a mapping");
}
