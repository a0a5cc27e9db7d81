/* A task must run to change its state, so a process whose CPU clock stands still needs no read. Where the clock has
 * moved, the threads that ran last time are asked first, and if their time accounts for all of it, the others need none
 * either. That misses a task that was woken but has not had a CPU since, which a slow rolling pass finds. */
#include "scan/proc_table.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "host/processes.h"
#include "host/task_bits.h"

#define ROLLING_SCANS 64     /* the rolling pass takes this many scans */
#define WAITERS_PER_SCAN 128 /* so many tasks in D are checked in every scan; more take turns */
#define ACCOUNTING_TRIES 3
#define FILE_BYTES ((size_t)16 * 1024)
#define MAX_FILE_BYTES PROC_STATUS_MAX_BYTES /* no other file of a task is as large */

DEFINE_CLEANUP(DIR *, closedir)

int proc_read_task_file(int proc_fd, pid_t pid, pid_t tid, const char *file, Buffer *out) {
    char path[64];
    /* For these two files a process's directory is as good as its main thread's, and the path is half as long. */
    if (tid == pid && (streq(file, "status") || streq(file, "schedstat")))
        snprintf(path, sizeof(path), "%d/%s", pid, file);
    else
        snprintf(path, sizeof(path), "%d/task/%d/%s", pid, tid, file);
    buffer_truncate(out, 0);
    AUTO(close) int fd = openat(proc_fd, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    for (size_t n = FILE_BYTES; n == FILE_BYTES && out->length < MAX_FILE_BYTES; buffer_commit(out, n)) {
        ssize_t r = read(fd, buffer_reserve(out, FILE_BYTES), FILE_BYTES);
        if (r < 0)
            return -errno;
        n = r;
    }
    return 0;
}

/* What a failed read says: that the task is gone, or only that descriptors or memory ran out. */
static bool is_gone(int error) {
    return error == -ENOENT || error == -ESRCH;
}

static int note_shortage(ProcTable *table, int result) {
    if (result == -EMFILE || result == -ENFILE || result == -ENOMEM)
        table->shortage = result;
    return result;
}

static int read_status(ProcTable *table, pid_t pid, pid_t tid, ProcStatus *ret) {
    int r = note_shortage(table, proc_read_task_file(table->proc_fd, pid, tid, "status", &table->text));
    return r < 0 ? r : proc_parse_status(buffer_string(&table->text), ret);
}

/* 0 where the kernel does not say. */
static uint64_t read_runtime(ProcTable *table, pid_t pid, pid_t tid) {
    ProcSchedstat times = {0};
    if (proc_read_task_file(table->proc_fd, pid, tid, "schedstat", &table->text) >= 0)
        proc_parse_schedstat(buffer_string(&table->text), &times);
    return times.runtime_ns;
}

void thread_drop_task(ProcThread *thread) {
    if (thread->tracked)
        task_unref(TAKE_PTR(thread->tracked->scanned.again));
}

void thread_untrack(ProcThread *thread) {
    thread_drop_task(thread);
    if (thread->tracked)
        stack_unref(thread->tracked->scanned.stack);
    free(TAKE_PTR(thread->tracked));
    thread->probed = false;
}

/* The thread has run: what probes said of it no longer holds. */
static void thread_outdate(ProcProcess *process, ProcThread *thread) {
    thread->probed = thread->ordinary = process->lock_stuck = false;
    TrackedThread *tracked = thread->tracked;
    if (!tracked)
        return;
    thread_drop_task(thread);
    ScannedThread *scanned = &tracked->scanned;
    stack_unref(TAKE_PTR(scanned->stack));
    scanned->no_times = scanned->no_syscall = scanned->no_stack = missing_from_error(-ECANCELED);
    scanned->sched.stack_unread = true;
    scanned->no_holder = NOT_MISSING;
    scanned->blocked_by = (TaskEdge){0};
    scanned->sched.entry = (SyscallRegisters){.number = -1};
    tracked->last_ran_us = tracked->slept_mono = 0;
}

static void thread_reborn(ProcTable *table, ProcThread *thread) {
    thread_untrack(thread);
    *thread = (ProcThread){.tid = thread->tid, .birth = ++table->births};
}

static void describe(ProcProcess *process, ProcThread *thread, const ProcStatus *status) {
    if (!thread->tracked) {
        bool lock_stuck = process->lock_stuck;
        thread->tracked = NEW(TrackedThread);
        thread_outdate(process, thread);
        process->lock_stuck = lock_stuck;
    }
    ScannedThread *scanned = &thread->tracked->scanned;
    if (scanned->ppid != status->ppid || !streq(scanned->comm, status->comm))
        thread_drop_task(thread);
    scanned->pid = process->pid;
    scanned->tid = thread->tid;
    scanned->ppid = status->ppid;
    scanned->uid = status->uid;
    scanned->kernel_thread = process->kind == PROCESS_KERNEL || process->kind == PROCESS_WORKER;
    memcpy(scanned->comm, status->comm, sizeof(scanned->comm));
}

void proc_table_take_status(ProcTable *table, ProcProcess *process, ProcThread *thread, const ProcStatus *status) {
    if (status->switches < thread->switches)
        thread_reborn(table, thread);
    if (status->switches != thread->switches)
        thread->ran_after_mono = process->ran_after_mono;
    if (status->state != thread->state || status->switches != thread->switches || status->state == 'R') {
        thread_outdate(process, thread);
        thread->changed_mono = table->time_mono;
        process->changed_in = table->generation;
        thread->hot = thread->state != 0 || status->state == 'R';
    }
    thread->state = status->state;
    thread->switches = status->switches;
    thread->read_in = table->generation;
    process->ppid = status->ppid;
    if (thread->tracked || status->state == 'D' || status->state == 'R')
        describe(process, thread, status);
}

TrackedThread *proc_table_track(ProcTable *table, ProcProcess *process, ProcThread *thread, const ProcStatus *status) {
    ProcStatus fresh;
    if (!status && !thread->tracked && process->kind == PROCESS_USER &&
        read_status(table, process->pid, thread->tid, &fresh) >= 0)
        proc_table_take_status(table, process, thread, status = &fresh);
    if (status)
        describe(process, thread, status);
    return thread->tracked;
}

/* Returns the number of threads in its process, or a negative errno. */
static int refresh_status(ProcTable *table, ProcProcess *process, ProcThread *thread) {
    ProcStatus status;
    int r = read_status(table, process->pid, thread->tid, &status);
    /* /proc also answers for a thread's id as if it were a process's. */
    if (r >= 0 && status.pid != process->pid)
        r = -ESRCH;
    if (r < 0) {
        thread->state = 0;
        thread_outdate(process, thread);
        return r;
    }
    proc_table_take_status(table, process, thread, &status);
    return (int)status.threads;
}

/* The time is read before the state, so whatever the thread does after that shows as new time. Returns as
 * refresh_status() does, or 0 if the thread has not run. */
static int refresh_thread(ProcTable *table, ProcProcess *process, ProcThread *thread) {
    /* Many processes are seen only once, with one thread, and the clock of the process serves for that. */
    if (thread->state == 0 && process->thread_count == 1)
        return refresh_status(table, process, thread);
    uint64_t runtime_ns = read_runtime(table, process->pid, thread->tid);
    bool has_run = runtime_ns != thread->runtime_ns, is_new = thread->state == 0;
    if (runtime_ns && runtime_ns < thread->runtime_ns)
        thread_reborn(table, thread);
    thread->runtime_ns = runtime_ns;
    thread->hot = has_run && !is_new;
    if (has_run)
        thread_outdate(process, thread);
    return has_run || is_new || !runtime_ns ? refresh_status(table, process, thread) : 0;
}

usec_t thread_cpu_us(const ProcProcess *process, const ProcThread *thread) {
    return (thread->runtime_ns || process->thread_count > 1 ? thread->runtime_ns : process->cpu_ns) / 1000;
}

static uint64_t sum_runtimes(const ProcProcess *process) {
    uint64_t sum = 0;
    FOREACH(thread, process->threads, process->thread_count)
        sum += thread->runtime_ns;
    return sum;
}

static int compare_threads(const void *a, const void *b) {
    return ((const ProcThread *)a)->tid - ((const ProcThread *)b)->tid;
}

ProcThread *process_find_thread(const ProcProcess *process, pid_t tid) {
    if (process->thread_count == 0)
        return NULL;
    return bsearch(&(ProcThread){.tid = tid}, process->threads, process->thread_count, sizeof(ProcThread),
                   compare_threads);
}

static void replace_threads(ProcProcess *process, ProcThread *threads, size_t count) {
    FOREACH(thread, process->threads, process->thread_count)
        thread_untrack(thread);
    free(process->threads);
    process->threads = threads;
    process->thread_count = count;
}

static DIR *open_listing(const ProcTable *table, const char *path) {
    int fd = openat(table->proc_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    if (!dir)
        close_cleanup(&fd);
    return dir;
}

static int list_threads(ProcTable *table, ProcProcess *process) {
    char path[32];
    snprintf(path, sizeof(path), "%d/task", process->pid);
    AUTO(closedir) DIR *dir = open_listing(table, path);
    if (!dir && !is_gone(-errno))
        return note_shortage(table, -errno);

    ProcThread *threads = NULL;
    size_t count = 0;
    pid_t tid;
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        if (parse_pid(entry->d_name, &tid) < 0)
            continue;
        ProcThread *known = process_find_thread(process, tid);
        *ARRAY_PUSH(threads, count) = known ? *known : (ProcThread){.tid = tid, .birth = ++table->births};
        if (known)
            known->tracked = NULL;
    }
    if (count > 0) {
        qsort(threads, count, sizeof(*threads), compare_threads);
        threads = xreallocarray(threads, count, sizeof(*threads));
    }
    replace_threads(process, threads, count);
    return 0;
}

/* Whether the threads that ran last time account for all of the process's new CPU time, and no thread came or went. */
static bool hot_threads_explain(ProcTable *table, ProcProcess *process, bool first_try) {
    bool same_threads = true, any = false;
    FOREACH(thread, process->threads, process->thread_count) {
        if (!thread->hot && process->thread_count > 1)
            continue;
        int r = refresh_thread(table, process, thread);
        thread->hot |= !first_try;
        same_threads &= r == 0 || r == (int)process->thread_count;
        any = true;
    }
    /* A lone thread may well run between the two readings, and there is no other to suspect. */
    return any && same_threads &&
           (process->thread_count == 1 || process->cpu_ns - sum_runtimes(process) == process->exited_ns);
}

static void refresh_threads(ProcTable *table, ProcProcess *process) {
    for (int try = 0; try < ACCOUNTING_TRIES; try++) {
        if (hot_threads_explain(table, process, try == 0))
            return;
        /* Too little time means that another thread ran. Too much, that one of these ran while they were read. */
        if (process->thread_count == 1 || (int64_t)(process->cpu_ns - sum_runtimes(process) - process->exited_ns) >= 0)
            break;
        process->cpu_ns = process_cpu_time_ns(process->pid);
    }

    bool complete = list_threads(table, process) >= 0;
    FOREACH(thread, process->threads, process->thread_count) {
        int r = thread->hot && thread->runtime_ns ? 0 : refresh_thread(table, process, thread);
        complete &= r >= 0 || is_gone(r);
    }
    process->exited_ns = MAX((int64_t)(process->cpu_ns - sum_runtimes(process)), 0);
    if (!complete)
        process->cpu_ns = 0;
}

/* Whether a thread that has not run is to be read all the same. */
static bool is_due(const ProcTable *table, const ProcThread *thread) {
    unsigned turn = thread->tid + table->generation;
    return table->thorough || thread->state == 0 || thread->state == 'R' || turn % ROLLING_SCANS == 0 ||
           (thread->state == 'D' && turn % (1 + table->waiting / WAITERS_PER_SCAN) == 0);
}

static void refresh_user_process(ProcTable *table, ProcProcess *process, bool has_run) {
    if (has_run)
        refresh_threads(table, process);
    FOREACH(thread, process->threads, process->thread_count)
        if (thread->read_in != (uint16_t)table->generation && is_due(table, thread))
            refresh_status(table, process, thread);
    if (process->ppid == table->spawner_pid)
        process->kind = PROCESS_OWN;
    if (process->kind == PROCESS_OWN)
        replace_threads(process, NULL, 0);
}

static void refresh_kernel_thread(ProcTable *table, ProcProcess *process, bool has_run) {
    ProcThread *thread = process->threads;
    if (has_run || thread->state == 'R')
        thread->state = 0;
    thread->runtime_ns = process->cpu_ns;
    process->wants_status = is_due(table, thread);
}

static void refresh_process(ProcTable *table, ProcProcess *process) {
    process->generation = table->generation;
    if (process->kind == PROCESS_OWN)
        return;
    /* Most processes have one thread, and need no listing. */
    if (process->thread_count == 0) {
        ProcThread *leader = NEW(ProcThread);
        *leader = (ProcThread){.tid = process->pid, .birth = ++table->births};
        replace_threads(process, leader, 1);
    }
    uint64_t cpu_ns = process_cpu_time_ns(process->pid);
    bool has_run = cpu_ns != process->cpu_ns || cpu_ns == 0;
    if (has_run && process->cpu_ns)
        process->ran_after_mono = process->looked_mono;
    process->looked_mono = table->time_mono;
    process->cpu_ns = cpu_ns;
    if (process->kind == PROCESS_USER)
        refresh_user_process(table, process, has_run);
    else
        refresh_kernel_thread(table, process, has_run);
}

void proc_table_take_kernel_status(ProcTable *table, ProcProcess *process, const ProcStatus *status, unsigned flags) {
    if (process->kind == PROCESS_USER || process->kind == PROCESS_OWN)
        return;
    process->wants_status = false;
    if (flags & PF_KTHREAD) {
        process->kind = flags & PF_WQ_WORKER ? PROCESS_WORKER : PROCESS_KERNEL;
        proc_table_take_status(table, process, process->threads, status);
    } else {
        /* It is exiting, or a zombie whose other threads may live. */
        process->kind = PROCESS_USER;
        process->cpu_ns = 0;
        refresh_process(table, process);
    }
}

static ProcessKind find_kind(ProcTable *table, pid_t pid) {
    if (pid == table->own_pid || pid == table->spawner_pid)
        return PROCESS_OWN;
    /* No kernel thread is in a process group, and this costs far less than a file. */
    if (getpgid(pid) > 0)
        return PROCESS_USER;
    proc_read_task_file(table->proc_fd, pid, pid, "statm", &table->text);
    return *buffer_string(&table->text) > '0' ? PROCESS_USER : PROCESS_UNSURE;
}

ProcProcess *proc_table_find(const ProcTable *table, pid_t pid) {
    return id_table_get(&table->processes, pid);
}

/* A reused id has a new inode. So has a directory that the kernel dropped from its cache, so that proves nothing. */
static ProcProcess *lookup_or_add(ProcTable *table, pid_t pid, ino_t inode) {
    ProcProcess *process = proc_table_find(table, pid);
    if (!process) {
        process = NEW(ProcProcess);
        process->pid = pid;
        process->ran_after_mono = table->listed_mono;
        id_table_add(&table->processes, pid, process);
    }
    if (process->inode != inode) {
        ProcessKind kind = find_kind(table, pid);
        if (kind != process->kind && (kind != PROCESS_UNSURE || process->kind <= PROCESS_OWN)) {
            replace_threads(process, NULL, 0);
            process->kind = kind;
        }
        process->inode = inode;
        process->cpu_ns = 0;
        process->ppid = -1;
    }
    refresh_process(table, process);
    return process;
}

ProcProcess *proc_table_include(ProcTable *table, pid_t pid) {
    ProcProcess *process = proc_table_find(table, pid);
    if (process && process->generation == table->generation)
        return process;
    char name[16];
    snprintf(name, sizeof(name), "%d", pid);
    struct stat info;
    return fstatat(table->proc_fd, name, &info, 0) < 0 ? NULL : lookup_or_add(table, pid, info.st_ino);
}

/* The listing is closed before any process is read, so that one descriptor is enough for a scan. That many are always
 * left by the start of a helper, which takes two and gives one back. */
static int add_all_processes(ProcTable *table) {
    DIR *dir = open_listing(table, ".");
    if (!dir)
        return -errno;
    AUTO(free) struct ListedProcess {
        pid_t pid;
        ino_t inode;
    } *listed = NULL;
    size_t count = 0;
    pid_t pid;
    for (const struct dirent *entry; (errno = 0, entry = readdir(dir));)
        if (parse_pid(entry->d_name, &pid) >= 0)
            *ARRAY_PUSH(listed, count) = (struct ListedProcess){pid, entry->d_ino};
    int r = -errno;
    closedir(dir);
    FOREACH(process, listed, count)
        lookup_or_add(table, process->pid, process->inode);
    if (r >= 0)
        table->listed_mono = table->time_mono;
    return r;
}

static void drop_older_than(ProcTable *table, unsigned scans) {
    FOREACH_PROCESS(process, table) {
        if (table->generation - process->generation < scans)
            continue;
        id_table_remove(&table->processes, process->pid);
        replace_threads(process, NULL, 0);
        free(process);
    }
    id_table_compact(&table->processes);
}

int proc_table_refresh(ProcTable *table, pid_t pid, bool thorough) {
    table->generation++;
    table->time_mono = clock_now(CLOCK_MONOTONIC);
    table->thorough = thorough;
    table->shortage = 0;
    int r = 0;
    if (pid)
        proc_table_include(table, pid);
    else
        r = add_all_processes(table);
    /* The holders of one process are included later in the scan, so they get one scan's grace. */
    if (r >= 0)
        drop_older_than(table, pid ? 2 : 1);
    return r < 0 ? r : table->shortage;
}

int proc_table_init(ProcTable *table, pid_t spawner_pid) {
    AUTO(close) int fd = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    char name[16] = "";
    if (fd < 0 || readlinkat(fd, "self", name, sizeof(name) - 1) < 0)
        return -errno;
    pid_t pid;
    if (parse_pid(name, &pid) < 0 || pid != getpid())
        return -ESRCH;
    *table = (ProcTable){.proc_fd = TAKE_FD(fd), .own_pid = pid, .spawner_pid = spawner_pid};
    return 0;
}

void proc_table_done(ProcTable *table) {
    drop_older_than(table, 0);
    id_table_done(&table->processes);
    close_cleanup(&table->proc_fd);
    buffer_done(&table->text);
}
