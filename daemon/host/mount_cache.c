#include "host/mount_cache.h"

#include "base/proc_status.h"
#include "host/host_files.h"

#define MAX_MOUNTINFO_BYTES ((size_t)32 * 1024 * 1024)
#define CACHED_TABLES 8
#define MAX_ANCESTORS 32

typedef struct Cached {
    char *key;
    usec_t read_mono;
    MountTable table;
} Cached;

static bool load(int root_fd, const char *path, const char *root, Cached *cached) {
    AUTO(buffer_done) Buffer text = {0};
    cached->read_mono = clock_now(CLOCK_MONOTONIC);
    int r = read_file_at(root_fd, path, MAX_MOUNTINFO_BYTES, &text);
    mounts_done(&cached->table);
    cached->table = mounts_parse(buffer_string(&text), root);
    return r >= 0;
}

/* In a chroot, mountinfo leaves out the mount that the root directory is on. An ancestor outside it sees them all. */
static pid_t find_unconfined(int root_fd, pid_t pid, const char *namespace) {
    for (int i = 0; i < MAX_ANCESTORS; i++) {
        ProcStatus status;
        if (proc_read_status(root_fd, &status, "proc/%d/status", pid) < 0 || status.ppid == 0)
            break;
        pid = status.ppid;
        AUTO(free) char *other = host_read_link(root_fd, "proc/%d/ns/mnt", pid);
        AUTO(free) char *root = host_read_link(root_fd, "proc/%d/root", pid);
        if (streq(other, namespace) && streq(root, "/"))
            return pid;
    }
    return 0;
}

const MountTable *mount_cache_task(int root_fd, pid_t pid, pid_t tid, const char *namespace, const char *root,
                                   usec_t asked_mono) {
    static Cached cache[CACHED_TABLES];
    root = root ?: "/";
    AUTO(free) char *key = namespace ? xasprintf("%s %s", namespace, root) : xasprintf("%d", tid);
    Cached *slot = cache;
    FOREACH(cached, cache, ELEMENTS(cache)) {
        if (streq(cached->key, key)) {
            slot = cached;
            break;
        }
        if (cached->read_mono < slot->read_mono)
            slot = cached;
    }
    if (streq(slot->key, key) && slot->read_mono > asked_mono)
        return &slot->table;

    /* A table that is too old for this question is too old for every later one, so its memory is freed. */
    FOREACH(cached, cache, ELEMENTS(cache))
        if (cached->read_mono + 10 * SEC < asked_mono) {
            mounts_done(&cached->table);
            string_replace(&cached->key, NULL);
        }
    pid_t viewer = namespace && !streq(root, "/") ? find_unconfined(root_fd, pid, namespace) : 0;
    AUTO(free) char *path = xasprintf("proc/%d/task/%d/mountinfo", viewer ?: pid, viewer ?: tid);
    bool loaded = load(root_fd, path, viewer ? "/" : root, slot);
    string_replace(&slot->key, loaded ? key : NULL);
    return &slot->table;
}

const MountTable *mount_cache_host(int root_fd, usec_t asked_mono) {
    static Cached host;
    if (host.read_mono <= asked_mono && !load(root_fd, "proc/1/mountinfo", "/", &host))
        load(root_fd, "proc/self/mountinfo", "/", &host);
    return &host.table;
}
