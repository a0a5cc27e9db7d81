/* One thread at one moment. Strings are raw bytes owned by the task, and NULL where unknown. */
#pragma once

#include <sys/types.h>

#include "base/clock.h"
#include "model/cause.h"
#include "model/stack.h"

#define UID_UNKNOWN ((uid_t)-1)

/* The fields that can be marked missing. */
typedef enum Field {
    FIELD_COMM,
    FIELD_USER,
    FIELD_TIMES, /* start time, CPU times and tty */
    FIELD_CMDLINE,
    FIELD_CGROUP, /* with the unit and the container */
    FIELD_SYSCALL,
    FIELD_KERNEL_STACK,
    FIELD_USER_STACK,
    FIELD_RESOURCE,
    FIELD_BLOCKED_BY,
    FIELD_COUNT,
} Field;

typedef struct Resource {
    char *path, *mount, *fstype, *source;
    char *device; /* the kernel's name for the block device ("dm-3", "sda1"), which ties kernel threads to mounts */
} Resource;

typedef enum Certainty {
    CERTAINTY_LIKELY,
    CERTAINTY_OWNER,
} Certainty;

typedef enum Killable {
    KILLABLE_UNKNOWN,
    KILLABLE_YES,
    KILLABLE_NO,
} Killable;

/* The user registers that the kernel saved on entry. */
typedef struct SyscallRegisters {
    bool known;    /* the number, the arguments, sp and pc */
    bool fp_known; /* /proc does not give the frame pointer */
    long number;   /* of the system call; -1 outside one, as in a page fault */
    uint64_t args[6], sp, pc, fp;
} SyscallRegisters;

/* What an engine saw that serves to track and probe the task. It is not recorded. */
typedef struct SchedState {
    uint64_t birth;    /* differs between two tasks that had the same id, for as long as the engine lives */
    uint64_t switches; /* voluntary context switches: unchanged means that the task has not woken */
    uint64_t progress; /* the sum of its I/O and page-fault counters: unchanged means that it got nowhere */
    usec_t asleep_us;  /* since it last ran, where the kernel knows; else 0 */
    usec_t user_us;    /* the part of cpu_us spent in user mode */
    SyscallRegisters entry;
    bool waiting;          /* in D, or in a sleep that is a stall (FUSE, Lustre, a frozen cgroup) */
    bool stack_unread;     /* the engine has not got round to it yet */
    bool memory_locked_up; /* its mmap_lock is known to be held for writing or waited for */
} SchedState;

typedef struct Task {
    unsigned refs;

    pid_t pid, tid, ppid; /* ppid is -1, and the others 0, where unknown */
    uid_t uid;            /* effective */
    char state;           /* as ps spells it; 0 where unknown */
    bool kernel_thread;
    char *comm, *user, *tty; /* tty as ps spells it: "pts/3"; NULL for none */
    usec_t started, cpu_us;  /* of the thread; `started` is 0 where unknown */
    Strings cmdline;         /* masked */
    char *cgroup, *unit, *container;
    char *syscall;
    Stack *kernel_stack;
    UserStack *user_stack;

    Cause cause;
    Stack *deciding_frames; /* those that gave the cause; "evidence" in JSON */
    Killable killable;
    Resource resource;
    pid_t blocked_by; /* a thread id, or 0 */
    Certainty blocked_by_certainty;

    uint64_t wait_id; /* numbers the wait within one run of the recorder, or 0 */
    usec_t since;     /* when the wait began, or 0 */
    bool since_exact; /* otherwise it began then or earlier */
    usec_t waited_us; /* up to the moment of this snapshot */
    bool summed;      /* waited_us is the sum of a slow task's many waits */

    char *missing[FIELD_COUNT]; /* the reason */
    SchedState sched;
} Task;

NEVER_NULL Task *task_new(void);
NEVER_NULL Task *task_copy(const Task *task);
Task *task_ref(Task *task);
void task_unref(Task *task);
DEFINE_CLEANUP(Task *, task_unref)

/* The field's name in JSON. */
const char *field_name(Field field);
void task_set_missing(Task *task, Field field, const char *format, ...) PRINTF_LIKE(3, 4);
/* Overwrites one field of `task`, and its mark, with that of `source`. */
void task_copy_field(Task *task, const Task *source, Field field);
/* As the C column of ps: CPU time over age, in percent. */
unsigned task_cpu_percent(const Task *task, usec_t now);

/* For qsort() and bsearch() on pid_t. */
int compare_pids(const void *a, const void *b);

/* Ends a request that fills in a task. */
typedef void (*TaskDone)(Task *task, void *userdata);

bool resource_is_empty(const Resource *resource);
void resource_assign(Resource *resource, const Resource *source);
void resource_done(Resource *resource);

typedef struct TaskList {
    Task **items;
    size_t count;
} TaskList;

/* Takes a reference of its own. */
void task_list_add(TaskList *list, Task *task);
/* By linear search. */
Task *task_list_find(const TaskList *list, pid_t tid);
void task_list_done(TaskList *list);
#define task_list_done_cleanup task_list_done

/* One look at the machine. */
typedef struct Sample {
    usec_t time, time_mono;
    unsigned threads, running, blocked; /* all, in R, and waiting; without those of kstacks */
    unsigned omitted;                   /* wanted, but left out of `tasks` for a bound */
    TaskList tasks;                     /* the wanted ones, and the holders that they wait for */
} Sample;

/* What the host said at one moment, as named lines of text: "load" -> "41.2 12.9 4.4". Names may repeat. */
typedef struct HostEvidence {
    usec_t time;
    Strings names, texts;
} HostEvidence;

void facts_add(HostEvidence *facts, const char *name, const char *text);
void facts_done(HostEvidence *facts);
#define facts_done_cleanup facts_done
