/* The holder of a file lock is found in the fdinfo of those who have the file open. /proc/locks is not read: that holds
 * up all locking on the host for a moment, names no holder of an open-file lock, and in a container leaves out the
 * locks that flock(1) took for a shell. */
#include <sys/file.h>
#include <sys/sysmacros.h>

#include "base/word_list.h"
#include "host/host_files.h"
#include "host/mount_cache.h"
#include "probe/sleep/sleep_readers.h"

#define MAX_FDINFO_BYTES ((size_t)1 << 20)

typedef struct WantedLock {
    const char *kinds; /* of the locks that can be in its way, as fdinfo spells them */
    const char *own;   /* the kind that does not hold up its own process, or NULL */
    int own_fd;        /* the descriptor whose open-file locks do not hold it up, or -1 */
    bool shared;
    uint64_t start, end;
    ThreadId waiter;
    const char *path;
    uint64_t inode, mount_id; /* 0 where unknown */
} WantedLock;

/* lock:\t1: POSIX  ADVISORY  WRITE 812 fe:00:131 0 EOF
 * lock:\t1: LEASE  BREAKING  UNLCK 812 fe:00:131 0 EOF
 * Returns the id of the process that took it, which is 0 if that is not known, or -1 if it is not in the way. */
static pid_t taker_if_in_the_way(const WantedLock *wanted, const OpenFile *file, pid_t waiter, char *line) {
    char *words[9] = {0}, *state = NULL;
    for (size_t i = 0; i < ELEMENTS(words); i++)
        words[i] = strtok_r(i == 0 ? line : NULL, " \t", &state);
    const char *kind = words[2], *phase = words[3], *mode = words[4];
    if (!words[8] || !streq(words[0], "lock:") || !name_in(kind, wanted->kinds))
        return -1;
    bool is_own =
        file->pid == waiter && (streq(kind, wanted->own) || (file->fd == wanted->own_fd && streq(kind, "OFDLCK")));
    bool is_apart = strtoull(words[7], NULL, 10) > wanted->end ||
                    (!streq(words[8], "EOF") && strtoull(words[8], NULL, 10) < wanted->start);
    if (is_own || is_apart || streq(phase, "ACTIVE") || (wanted->shared && streq(mode, "READ")))
        return -1;
    return MAX((pid_t)strtol(words[5], NULL, 10), 0);
}

/* Two mounts may show one filesystem, as in a container and on its host. The line of a lock has the device. */
static bool is_same_filesystem(const HolderSearch *search, const WantedLock *wanted, const char *info) {
    AUTO(free) char *namespace = host_read_link(search->root_fd, "proc/%d/ns/mnt", wanted->waiter.tid);
    const MountTable *table =
        mount_cache_task(search->root_fd, wanted->waiter.pid, wanted->waiter.tid, namespace, NULL, search->began_mono);
    const Mount *mount = mounts_find_id(table, (int)wanted->mount_id);
    AUTO(free) char *number = mount ? xasprintf(" %02x:%02x:", major(mount->device), minor(mount->device)) : NULL;
    return number && strstr(info, number);
}

/* Before Linux 5.14 fdinfo has no inode. For a lease there is no descriptor yet, and any that is being broken fits. */
static bool is_same_file(const HolderSearch *search, const WantedLock *wanted, const OpenFile *file, const char *info) {
    uint64_t inode = 0, mount_id = 0;
    text_find_number(info, "ino:", &inode);
    text_find_number(info, "mnt_id:", &mount_id);
    if (!wanted->mount_id)
        return true;
    AUTO(free)
    char *path = wanted->inode ? NULL : host_read_link(search->root_fd, "proc/%d/fd/%d", file->reader, file->fd);
    return (wanted->inode ? inode == wanted->inode : streq(path, wanted->path)) &&
           (mount_id == wanted->mount_id || is_same_filesystem(search, wanted, info));
}

/* A lock goes with its descriptor to every child. The process that took it, if it is still there, stands for them. */
static void find_holders(HolderSearch *search, const WantedLock *wanted, const char *name, Sleep *sleep) {
    AUTO(thread_set_done) ThreadSet takers = {0};
    AUTO(thread_set_done) ThreadSet heirs = {0};
    AUTO(buffer_done) Buffer info = {0};
    OpenFiles files = holder_search_files(search, name);
    FOREACH(file, files.items, files.count) {
        AUTO(free) char *path = xasprintf("proc/%d/fdinfo/%d", file->reader, file->fd);
        if (!name && clock_now(CLOCK_MONOTONIC) > search->deadline_mono)
            break;
        if (read_file_at(search->root_fd, path, MAX_FDINFO_BYTES, &info) < 0 ||
            !strstr(buffer_string(&info), "lock:") || !is_same_file(search, wanted, file, info.data))
            continue;
        for (char *rest = info.data, *line; (line = strsep(&rest, "\n"));) {
            pid_t taker = taker_if_in_the_way(wanted, file, sleep->thread.pid, line);
            if (taker >= 0)
                thread_set_add(taker == file->pid ? &takers : &heirs, (ThreadId){file->pid, file->pid});
        }
    }
    /* A waiter that has inherited the locked descriptor is not what it waits for, as long as another has that too. */
    ThreadSet *holders = takers.count > 0 ? &takers : &heirs;
    thread_set_sort(holders);
    FOREACH(holder, holders->items, holders->count)
        if (holder->pid == sleep->thread.pid && holders->count > 1) {
            *holder = holders->items[--holders->count];
            break;
        }
    holder_search_choose(search, holders, sleep);
}

static void follow_lock(HolderSearch *search, const WantedLock *wanted, Sleep *sleep) {
    sleep->cause = CAUSE_FILE_LOCK;
    sleep->need = NEED_TO_GO_ON;
    string_replace(&sleep->resource.path, wanted->path);
    if (wanted->path)
        find_holders(search, wanted, wanted->path, sleep);
    if (!sleep->holder.tid)
        find_holders(search, wanted, NULL, sleep);
    if (!sleep->holder.tid)
        missing_assign(&sleep->no_holder, holder_search_failure(search));
}

static void follow_lock_on_descriptor(HolderSearch *search, const ThreadCall *call, WantedLock wanted, Sleep *sleep) {
    AUTO(free) char *path = thread_call_target(call, (int)call->args[0]);
    AUTO(free) char *info = thread_call_fdinfo(call, (int)call->args[0]);
    if (!path || !text_find_number(info, "mnt_id:", &wanted.mount_id))
        return;
    wanted.waiter = call->thread;
    wanted.path = path;
    text_find_number(info, "ino:", &wanted.inode);
    follow_lock(search, &wanted, sleep);
}

void read_flock_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep) {
    WantedLock wanted = {.kinds = "FLOCK", .own_fd = -1, .shared = call->args[1] & LOCK_SH, .end = UINT64_MAX};
    follow_lock_on_descriptor(search, call, wanted, sleep);
}

/* Returns whether the range is known. Otherwise it stays the whole file. */
static bool read_range(const HolderSearch *search, const ThreadCall *call, WantedLock *wanted) {
    AUTO(target_memory_close) TargetMemory memory = TARGET_MEMORY_CLOSED;
    struct flock lock;
    if (call->is_compat || is_missing(holder_search_open_memory(search, call, &memory)) ||
        target_memory_read(&memory, call->args[2], &lock, sizeof(lock)) < 0)
        return false;
    wanted->shared = lock.l_type == F_RDLCK;
    AUTO(free) char *info = lock.l_whence == SEEK_CUR ? thread_call_fdinfo(call, (int)call->args[0]) : NULL;
    uint64_t base = 0;
    if (lock.l_whence != SEEK_SET && !text_find_number(info, "pos:", &base))
        return false;
    base += lock.l_start;
    wanted->start = base + MIN(lock.l_len, 0);
    wanted->end = lock.l_len == 0 ? UINT64_MAX : base + MAX(lock.l_len, 0) - 1;
    return true;
}

void read_fcntl_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep) {
    enum {
        COMPAT_SETLKW64 = 14
    };
    int command = (int)call->args[1];
    if (command != F_SETLKW && command != F_OFD_SETLKW && command != COMPAT_SETLKW64)
        return;
    WantedLock wanted = {.kinds = "POSIX OFDLCK",
                         .own = command == F_OFD_SETLKW ? NULL : "POSIX",
                         .own_fd = command == F_OFD_SETLKW ? (int)call->args[0] : -1,
                         .end = UINT64_MAX};
    bool has_range = read_range(search, call, &wanted);
    follow_lock_on_descriptor(search, call, wanted, sleep);
    if (!has_range)
        sleep->certainty = CERTAINTY_LIKELY;
}

void read_lease_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep) {
    if (!thread_call_is_in(call, "break_lease"))
        return;
    /* One that opens for reading looks again at every tick. */
    sleep->retries = true;
    AUTO(target_memory_close) TargetMemory memory = TARGET_MEMORY_CLOSED;
    AUTO(buffer_done) Buffer path = {0};
    bool has_path = !is_missing(holder_search_open_memory(search, call, &memory)) &&
                    target_memory_read_path(&memory, call->args[startswith(call->name, "openat") != NULL], &path) >= 0;
    follow_lock(search, &(WantedLock){.kinds = "LEASE DELEG", .own_fd = -1, .path = has_path ? path.data : NULL},
                sleep);
}
