#include "host/processes.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "host/host_files.h"

#define MAX_PROCESSES 65536

static int safest_first(const void *a, const void *b) {
    const ProcStatus *x = a, *y = b;
    return process_may_hang_in_exec(x) - process_may_hang_in_exec(y) ?: (x->pid > y->pid) - (x->pid < y->pid);
}

/* The directory has a link for each thread. */
static bool has_other_threads(int root_fd, pid_t pid) {
    AUTO(free) char *path = xasprintf("proc/%d/task", pid);
    struct stat info;
    return fstatat(root_fd, path, &info, 0) == 0 && info.st_nlink > 3;
}

Processes processes_list(int root_fd) {
    AUTO(strings_done) Strings names = host_list(root_fd, MAX_PROCESSES, "proc");
    Processes processes = {0};
    FOREACH(name, names.items, names.count) {
        pid_t pid;
        ProcStatus status;
        /* Unlike its status, a workqueue worker's statm takes no lock. A kernel thread's is all zeros, and so
         * is that of a main thread that has ended. */
        AUTO(free) char *memory = parse_pid(*name, &pid) < 0 ? NULL : host_read(root_fd, "proc/%d/statm", pid);
        if (memory && (*memory != '0' || has_other_threads(root_fd, pid)) &&
            proc_read_status(root_fd, &status, "proc/%d/status", pid) >= 0)
            *ARRAY_PUSH(processes.items, processes.count) = status;
    }
    if (processes.count > 0)
        qsort(processes.items, processes.count, sizeof(ProcStatus), safest_first);
    return processes;
}

void processes_done(Processes *processes) {
    free(processes->items);
    *processes = (Processes){0};
}

bool process_find_descriptor(int root_fd, pid_t pid, size_t limit,
                             bool (*visit)(const char *fd, const char *target, void *userdata), void *userdata) {
    AUTO(strings_done) Strings fds = host_list(root_fd, limit, "proc/%d/fd", pid);
    FOREACH(fd, fds.items, fds.count) {
        AUTO(free) char *target = host_read_link(root_fd, "proc/%d/fd/%s", pid, *fd);
        if (target && visit(*fd, target, userdata))
            return true;
    }
    return false;
}

int fdinfo_flags(const char *fdinfo) {
    const char *flags = fdinfo ? strstr(fdinfo, "flags:") : NULL;
    return flags ? (int)strtoul(flags + strlen("flags:"), NULL, 8) : -1;
}

int fdinfo_access_mode(const char *fdinfo) {
    int flags = fdinfo_flags(fdinfo);
    return flags < 0 ? flags : flags & O_ACCMODE;
}

uint64_t process_cpu_time_ns(pid_t pid) {
    /* What clock_getcpuclockid() gives, without its system call. */
    clockid_t clock = (clockid_t)(~(unsigned)pid << 3 | 2);
    struct timespec time;
    return clock_gettime(clock, &time) < 0 ? 0 : (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

uint64_t own_pid_namespace(void) {
    struct stat namespace;
    return stat("/proc/self/ns/pid", &namespace) == 0 ? namespace.st_ino : 0;
}
