/* Parsers for the text of /proc/PID/task/TID. They take a NUL-terminated string, do no I/O, and return 0 or -EINVAL. */
#pragma once

#include "base/proc_status.h"
#include "model/task.h"

typedef struct ProcStat {
    unsigned flags, cpu;
    dev_t tty;
    uint64_t faults;
    uint64_t user_ticks, system_ticks, start_ticks;
} ProcStat;

typedef struct ProcSchedstat {
    uint64_t runtime_ns, queued_ns;
} ProcSchedstat;

int proc_parse_stat(const char *text, ProcStat *ret);
/* "running" gives an entry that is not `known`. So do a kernel thread's and an I/O worker's empty registers. */
int proc_parse_syscall(const char *text, SyscallRegisters *ret);
/* Whether the text of `syscall` is "running": the task was not asleep and off its CPU for the whole of the read. */
bool proc_syscall_is_running(const char *text);
/* The sum of the counters that grow as a task reads and writes. */
int proc_parse_io(const char *text, uint64_t *ret_sum);
int proc_parse_schedstat(const char *text, ProcSchedstat *ret);
/* From `sched`: when the task last ran, on its CPU's task clock. */
int proc_parse_last_ran(const char *text, usec_t *ret);
/* From /proc/stat: the share of its time that a CPU has spent in interrupts, or had stolen. */
int proc_parse_lost_share(const char *text, unsigned cpu, double *ret);
/* From `children`: the newest child, and how many there are. */
int proc_parse_children(const char *text, pid_t *ret_newest, size_t *ret_count);
/* Lines that are no frames are skipped. Returns a new reference. */
NEVER_NULL Stack *proc_parse_stack(const char *text);
