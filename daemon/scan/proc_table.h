/* The /proc engine's knowledge of every thread's state, kept up to date with as few reads as possible. It reads only
 * files that take no lock of their task, so nothing here blocks. */
#pragma once

#include "base/id_table.h"
#include "scan/collector.h"

/* What the engine keeps of a thread that is, or may come to be, in a sample. */
typedef struct TrackedThread {
    ScannedThread scanned; /* it has a reference to `again` too, for as long as nothing new is read */
    usec_t last_ran_us;    /* on the task clock of `cpu`, or 0 */
    usec_t slept_mono;     /* the same moment on the monotonic clock, or 0 */
    unsigned cpu;
    bool start_known;
} TrackedThread;

typedef struct ProcThread {
    pid_t tid;
    char state;         /* 0 while unknown */
    bool hot : 1;       /* it had run when it was last looked at */
    bool probed : 1;    /* since it last ran */
    bool ordinary : 1;  /* its present sleep is no stall */
    bool probing : 1;   /* a job is under way */
    bool is_holder : 1; /* or is listed, in this scan */
    uint16_t read_in;   /* the generation in which its status was last read, cut short */
    uint64_t birth, runtime_ns, switches;
    usec_t changed_mono;   /* the scan that first saw it in this state, with these switches */
    usec_t ran_after_mono; /* it last left a CPU later than this; 0 if unknown */
    TrackedThread *tracked;
} ProcThread;

typedef enum ProcessKind {
    PROCESS_USER,
    PROCESS_OWN,
    /* A workqueue worker's status takes a global mutex, so helpers read that of every task without memory. */
    PROCESS_UNSURE,
    PROCESS_KERNEL,
    PROCESS_WORKER,
} ProcessKind;

typedef struct ProcProcess {
    pid_t pid, ppid;
    ProcessKind kind;
    bool wants_status; /* from a helper */
    bool asking;       /* that job is under way */
    bool lock_stuck;   /* a probe timed out, and the process has not run since */
    unsigned generation;
    unsigned changed_in; /* the latest generation in which one of its threads was in a new state or sleep */
    unsigned turn;       /* in the order of the engine's probes */
    ino_t inode;
    uint64_t cpu_ns, exited_ns;         /* of all its threads, and of those that are gone */
    usec_t looked_mono, ran_after_mono; /* the last scan of it, and the last before its CPU time grew */
    ProcThread *threads;                /* by id */
    size_t thread_count;
} ProcProcess;

typedef struct ProcTable {
    int proc_fd;
    pid_t own_pid, spawner_pid;
    IdTable processes; /* by id */
    unsigned generation;
    usec_t time_mono;   /* when that began */
    usec_t listed_mono; /* when the last one began that listed every process */
    unsigned waiting;   /* threads in D, as of the last scan */
    bool thorough;      /* in this scan, read every thread's status */
    int shortage;       /* the error of a read that found no descriptor or no memory in this scan, or 0 */
    uint64_t births;
    Buffer text;
} ProcTable;

#define FOREACH_PROCESS(process, table) ID_TABLE_FOREACH(ProcProcess, process, &(table)->processes)

/* Fails with -ESRCH if /proc belongs to another PID namespace. */
int proc_table_init(ProcTable *table, pid_t spawner_pid);
void proc_table_done(ProcTable *table);

/* Starts a generation, and brings every process up to date, or only `pid`. Frees those that are gone. Fails if
 * a shortage has hidden any thread. */
int proc_table_refresh(ProcTable *table, pid_t pid, bool thorough);
/* Brings one more process into this generation. Returns NULL if there is none. */
ProcProcess *proc_table_include(ProcTable *table, pid_t pid);
ProcProcess *proc_table_find(const ProcTable *table, pid_t pid);
ProcThread *process_find_thread(const ProcProcess *process, pid_t tid);
/* As of when it was last looked at, or 0. */
usec_t thread_cpu_us(const ProcProcess *process, const ProcThread *thread);

/* Takes in what a helper read of a task without memory. */
void proc_table_take_kernel_status(ProcTable *table, ProcProcess *process, const ProcStatus *status, unsigned flags);
/* Takes in a status that is newer than the thread's last. */
void proc_table_take_status(ProcTable *table, ProcProcess *process, ProcThread *thread, const ProcStatus *status);
/* Gives the thread a `tracked`, from `status` or else from a fresh read. Returns NULL if that is not to be had. */
TrackedThread *proc_table_track(ProcTable *table, ProcProcess *process, ProcThread *thread, const ProcStatus *status);
void thread_untrack(ProcThread *thread);
/* Makes the next sample build the thread's task anew. */
void thread_drop_task(ProcThread *thread);

/* Reads /proc/PID/task/TID/FILE in one go, which gives all of any file but `children`. BLOCKS as that file does. */
int proc_read_task_file(int proc_fd, pid_t pid, pid_t tid, const char *file, Buffer *out);
