#include "base/proc_status.h"

#include <ctype.h>
#include <limits.h>
#include <signal.h>

#include "base/file.h"
#include "base/text.h"

/* Moves *text past the next `key`, or leaves it alone if there is none. */
static bool skip_to(const char **text, const char *key) {
    const char *found = strstr(*text, key);
    if (found)
        *text = found + strlen(key);
    return found;
}

/* Reads the decimal number after any blanks, and moves *text past it. The /proc engine parses a status for every thread
 * that has run, and strtoull() would take much of that time. */
static bool take_decimal(const char **text, uint64_t limit, uint64_t *ret) {
    const char *p = *text;
    while (*p == ' ' || *p == '\t')
        p++;
    const char *start = p;
    uint64_t value = 0;
    for (; *p >= '0' && *p <= '9'; p++)
        if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, *p - '0', &value))
            return false;
    if (p == start || value > limit)
        return false;
    *text = p;
    *ret = value;
    return true;
}

static bool take_field(const char **text, const char *key, uint64_t limit, uint64_t *ret) {
    return skip_to(text, key) && take_decimal(text, limit, ret);
}

/* The kernel escapes a newline and a backslash: as \n and \\, and for some years after 4.0 in octal. */
static void unescape_name(const char *text, char name[COMM_SIZE]) {
    size_t length = 0;
    while (*text && *text != '\n' && length < COMM_SIZE - 1) {
        const char *rest;
        if ((rest = startswith(text, "\\n")) || (rest = startswith(text, "\\012")))
            name[length++] = '\n';
        else if ((rest = startswith(text, "\\\\")) || (rest = startswith(text, "\\134")))
            name[length++] = '\\';
        else
            name[length++] = *text;
        text = rest ? rest : text + 1;
    }
    name[length] = '\0';
}

/* The line has a number for each nested PID namespace, with the innermost last. */
static pid_t take_inner_id(const char **text, const char *key) {
    uint64_t id = 0;
    if (skip_to(text, key))
        while (take_decimal(text, INT_MAX, &id))
            continue;
    return (pid_t)id;
}

/* Tgid:\t13894\n ... PPid:\t13883\n ... Uid:\t1000\t0\t0\t0\n ... NStgid:\t13894\t7\n */
static bool take_ids(const char **text, ProcStatus *status) {
    uint64_t pid, ppid, real_uid, uid;
    if (!take_field(text, "\nTgid:", INT_MAX, &pid) || !take_field(text, "\nPPid:", INT_MAX, &ppid) ||
        !take_field(text, "\nUid:", UINT32_MAX, &real_uid) || !take_decimal(text, UINT32_MAX, &uid))
        return false;
    status->pid = (pid_t)pid;
    status->ppid = (pid_t)ppid;
    status->uid = (uid_t)uid;
    status->inner_pid = take_inner_id(text, "\nNStgid:");
    status->inner_tid = take_inner_id(text, "\nNSpid:");
    return true;
}

/* ShdPnd:\t0000000000000100\n. The mask is in hexadecimal, and its lowest bit is signal 1. */
static bool take_kill_pending(const char **text) {
    if (!skip_to(text, "\nShdPnd:\t"))
        return false;
    while (**text == '0')
        (*text)++;
    return **text != '\n' && (strtoull(*text, NULL, 16) >> (SIGKILL - 1) & 1);
}

/* Name:\tcat\nUmask:\t0022\nState:\tR (running)\nTgid:\t13894\n ... VmSwap:\t       0 kB\n ... Threads:\t1\n ...
 * The fields are taken in the order in which the kernel writes them, so that the text is searched once. */
int proc_parse_status(const char *text, ProcStatus *ret) {
    const char *name = startswith(text, "Name:\t");
    if (!name || !skip_to(&text, "\nState:\t") || !isalpha((unsigned char)*text))
        return -EINVAL;
    ProcStatus status = {.state = *text};
    if (!take_ids(&text, &status))
        return -EINVAL;

    uint64_t swapped_kb = 0, threads;
    status.has_memory = take_field(&text, "\nVmSwap:", UINT64_MAX, &swapped_kb);
    status.has_swapped = swapped_kb > 0;
    if (!take_field(&text, "\nThreads:", INT_MAX, &threads))
        return -EINVAL;
    status.threads = threads;
    status.kill_pending = take_kill_pending(&text);
    if (!take_field(&text, "\nvoluntary_ctxt_switches:", UINT64_MAX, &status.switches) ||
        !take_field(&text, "\nnonvoluntary_ctxt_switches:", UINT64_MAX, &status.preemptions))
        return -EINVAL;

    *ret = status;
    unescape_name(name, ret->comm);
    return 0;
}

int proc_read_status(int dir_fd, ProcStatus *ret, const char *path_format, ...) {
    AUTO(buffer_done) Buffer path = {0}, text = {0};
    va_list arguments;
    va_start(arguments, path_format);
    buffer_vprintf(&path, path_format, arguments);
    va_end(arguments);
    int r = read_file_at(dir_fd, buffer_string(&path), PROC_STATUS_MAX_BYTES, &text);
    return r < 0 ? r : proc_parse_status(buffer_string(&text), ret);
}
