#include "scan/task_record.h"

#include <sys/sysmacros.h>

#include "host/task_bits.h"

bool task_record_take(Cursor *cursor, struct task_record *ret) {
    const size_t brief = offsetof(struct task_record, start_ns);
    if (cursor->left == 0 || !cursor_copy(cursor, ret, brief))
        return false;
    if (ret->is_known)
        return true;
    return cursor_copy(cursor, (char *)ret + brief, offsetof(struct task_record, frames) - brief) &&
           ret->frame_count <= SCAN_MAX_FRAMES &&
           cursor_copy(cursor, ret->frames, ret->frame_count * sizeof(*ret->frames));
}

static SyscallRegisters user_entry(const struct user_registers *registers) {
    if (registers->pc == 0)
        return (SyscallRegisters){.number = -1};
    SyscallRegisters entry = {.known = true,
                              .fp_known = true,
                              .number = MAX(registers->number, -1),
                              .sp = registers->sp,
                              .pc = registers->pc,
                              .fp = registers->fp,
                              .link = registers->link};
    if (entry.number >= 0)
        memcpy(entry.args, registers->args, sizeof(entry.args));
    return entry;
}

static Killable killable(unsigned bits) {
    if (bits & (TASK_WAKEKILL | TASK_INTERRUPTIBLE))
        return KILLABLE_YES;
    return bits & (TASK_UNINTERRUPTIBLE | TASK_FROZEN) ? KILLABLE_NO : KILLABLE_UNKNOWN;
}

ScannedThread task_record_convert(const struct task_record *record) {
    char state = task_state_letter(record->state);
    ScannedThread scanned = {
        .pid = record->pid,
        .tid = record->tid,
        .ppid = record->ppid,
        .uid = record->uid,
        .state = state,
        .blocked = state == 'D',
        .kernel_thread = record->flags & PF_KTHREAD,
        .killable = record->flags & (PF_KTHREAD | PF_EXITING) ? KILLABLE_NO : killable(record->state),
        .tty = makedev(record->tty_major, record->tty_minor),
        .start_ticks = record->start_ns / 1000 / ticks_to_usec(1),
        .cpu_us = record->runtime_ns / 1000,
        .sched = {.birth = record->start_ns,
                  .switches = record->switches,
                  .progress = record->progress,
                  .asleep_us = sleep_length_ns(&record->clocks) / 1000,
                  .user_us = record->user_ns / 1000,
                  .queued_us = record->queued_ns / 1000,
                  .entry = user_entry(&record->registers),
                  .memory_locked_up = record->memory_locked_up},
        .no_syscall = state == 'R' || record->on_cpu ? NO_SYSCALL_RUNNING : NOT_MISSING,
    };
    string_copy(scanned.comm, sizeof(scanned.comm), record->comm);
    size_t length = strlen(scanned.comm);
    if (*record->work)
        snprintf(scanned.comm + length, sizeof(scanned.comm) - length, "%c%s", record->work_sign, record->work);
    return scanned;
}
