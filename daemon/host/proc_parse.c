#include "host/proc_parse.h"

#include <ctype.h>
#include <limits.h>
#include <sys/sysmacros.h>

/* Reads the number after any blanks, and moves *text past it. With base 16 it takes the "0x". */
static bool take_number(const char **text, int base, uint64_t *ret) {
    const char *start = *text + strspn(*text, " \t");
    if (!isdigit((unsigned char)*start))
        return false;
    char *end;
    errno = 0;
    *ret = strtoull(start, &end, base);
    *text = end;
    return errno == 0;
}

/* Finds `key` at or after *text, and reads the number that follows it. */
static bool take_keyed(const char **text, const char *key, uint64_t limit, uint64_t *ret) {
    const char *found = strstr(*text, key);
    if (!found)
        return false;
    *text = found + strlen(key);
    return take_number(text, 10, ret) && *ret <= limit;
}

/* 4242 (a) b) D 1 4242 4242 34819 -1 4194560 97 0 3 0 12 7 0 0 20 0 1 0 133820 ... */
int proc_parse_stat(const char *text, ProcStat *ret) {
    /* As proc(5) numbers the fields. */
    enum {
        PPID = 4,
        TTY = 7,
        FLAGS = 9,
        MINOR_FAULTS = 10,
        MAJOR_FAULTS = 12,
        USER_TIME = 14,
        SYSTEM_TIME = 15,
        START_TIME = 22,
        PROCESSOR = 39,
    };
    text = strrchr(text, ')');
    if (!text || text[1] != ' ' || !isalpha((unsigned char)text[2]))
        return -EINVAL;
    text += 3;

    uint64_t fields[PROCESSOR + 1];
    for (int i = PPID; i <= PROCESSOR; i++) {
        const char *negative = startswith(text, " -");
        text = negative ? negative : text;
        if (!take_number(&text, 10, &fields[i]))
            return -EINVAL;
        fields[i] = negative ? -fields[i] : fields[i];
    }

    uint32_t tty = fields[TTY];
    *ret = (ProcStat){.flags = fields[FLAGS],
                      .cpu = fields[PROCESSOR],
                      .tty = makedev(tty >> 8 & 0xfff, (tty & 0xff) | (tty >> 12 & 0xfff00)),
                      .faults = fields[MINOR_FAULTS] + fields[MAJOR_FAULTS],
                      .user_ticks = fields[USER_TIME],
                      .system_ticks = fields[SYSTEM_TIME],
                      .start_ticks = fields[START_TIME]};
    return 0;
}

bool proc_syscall_is_running(const char *text) {
    return startswith(text, "running");
}

/* "74 0x3 0x0 0x0 0x0 0x0 0x0 0x7ffd1c2e4a30 0x7f3a1c2e4a35", "-1 0x7ffd1c2e4a30 0x401196" or "running" */
int proc_parse_syscall(const char *text, SyscallRegisters *ret) {
    SyscallRegisters entry = {.number = -1};
    if (proc_syscall_is_running(text)) {
        *ret = entry;
        return 0;
    }

    bool in_call = *text != '-';
    uint64_t number;
    text += !in_call;
    if (!take_number(&text, 10, &number) || number > INT_MAX)
        return -EINVAL;
    for (size_t i = 0; in_call && i < ELEMENTS(entry.args); i++)
        if (!take_number(&text, 16, &entry.args[i]))
            return -EINVAL;
    if (!take_number(&text, 16, &entry.sp) || !take_number(&text, 16, &entry.pc))
        return -EINVAL;

    entry.known = entry.pc != 0;
    entry.number = in_call && entry.known ? (long)number : -1;
    *ret = entry;
    return 0;
}

/* rchar: 6976\nwchar: 0\nsyscr: 10\nsyscw: 0\nread_bytes: 0\nwrite_bytes: 0\ncancelled_write_bytes: 0\n */
int proc_parse_io(const char *text, uint64_t *ret_sum) {
    static const char *const keys[] = {"rchar:", "\nwchar:", "\nsyscr:", "\nsyscw:", "\nread_bytes:", "\nwrite_bytes:"};
    uint64_t sum = 0, value;
    FOREACH(key, keys, ELEMENTS(keys)) {
        if (!take_keyed(&text, *key, UINT64_MAX, &value))
            return -EINVAL;
        sum += value;
    }
    *ret_sum = sum;
    return 0;
}

/* "1520331 91262 3". A kernel that keeps no such figures writes "0 0 0". */
int proc_parse_schedstat(const char *text, ProcSchedstat *ret) {
    uint64_t runtime_ns, delay_ns, slices;
    if (!take_number(&text, 10, &runtime_ns) || !take_number(&text, 10, &delay_ns) || !take_number(&text, 10, &slices))
        return -EINVAL;
    *ret = (ProcSchedstat){runtime_ns, delay_ns};
    return 0;
}

/* cat (13894, #threads: 1)\n------------------------\nse.exec_start         :        983382.662472\n ... */
int proc_parse_last_ran(const char *text, usec_t *ret) {
    /* The name comes unescaped, but is too short to imitate this. */
    text = strstr(text, "----------------\nse.exec_start ");
    uint64_t milliseconds, nanoseconds;
    if (!text || !take_keyed(&text, ":", UINT64_MAX / MSEC - 1, &milliseconds) ||
        !take_keyed(&text, ".", 999999, &nanoseconds))
        return -EINVAL;
    *ret = milliseconds * MSEC + nanoseconds / 1000;
    return 0;
}

/* cpu  23370 0 9997 231797 1793 0 658 225 1 0\ncpu0 11702 0 5003 115880 901 0 410 113 0 0\n ... */
int proc_parse_lost_share(const char *text, unsigned cpu, double *ret) {
    enum {
        IRQ = 5,
        STEAL = 7,
    };
    AUTO(free) char *key = xasprintf("\ncpu%u ", cpu);
    text = strstr(text, key);
    if (!text)
        return -EINVAL;
    text += strlen(key);
    double all = 0, lost = 0;
    for (int column = 0; column <= STEAL; column++) {
        uint64_t ticks;
        if (!take_number(&text, 10, &ticks))
            return -EINVAL;
        all += (double)ticks;
        lost += column >= IRQ ? (double)ticks : 0;
    }
    *ret = all > 0 ? lost / all : 0;
    return 0;
}

/* "4243 4250 " */
int proc_parse_children(const char *text, pid_t *ret_newest, size_t *ret_count) {
    size_t count = 0;
    uint64_t pid = 0;
    for (; text[strspn(text, " \n")]; count++)
        if (!take_number(&text, 10, &pid) || pid > INT_MAX)
            return -EINVAL;
    *ret_newest = (pid_t)pid;
    *ret_count = count;
    return 0;
}

/* "[<0>] nfs_file_fsync+0x3e/0x80 [nfs]\n". Before 5.2 the last line is "[<0>] 0xffffffffffffffff". */
Stack *proc_parse_stack(const char *text) {
    Stack *stack = stack_new();
    AUTO(free) char *copy = xstrdup(text);
    char *rest = copy;
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *mark = startswith(line, "[<") ? strstr(line, ">] ") : NULL;
        if (mark && mark[3] && !streq(mark + 3, "0xffffffffffffffff"))
            stack_add(stack, mark + 3);
    }
    return stack;
}
