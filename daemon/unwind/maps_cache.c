#include "unwind/maps_cache.h"

#include <uthash.h>

#include "unwind/stack_copy.h"

#define MAX_BYTES ((size_t)64 << 20)

typedef struct RememberedProcess {
    pid_t pid;
    char *maps;
    UT_hash_handle hh;
} RememberedProcess;

static RememberedProcess *find(const Remembered *remembered, pid_t pid) {
    RememberedProcess *process;
    HASH_FIND(hh, remembered->processes, &pid, sizeof(pid), process);
    return process;
}

static void forget(Remembered *remembered, RememberedProcess *process) {
    HASH_DEL(remembered->processes, process);
    remembered->bytes -= sizeof(*process) + strlen(process->maps);
    free(process->maps);
    free(process);
}

static void shrink(Remembered *remembered, size_t bytes) {
    RememberedProcess *process, *next;
    HASH_ITER(hh, remembered->processes, process, next) {
        if (remembered->bytes <= bytes)
            break;
        forget(remembered, process);
    }
}

void remembered_put(Remembered *remembered, pid_t pid, int snapshot_fd) {
    AUTO(snapshot_done) Snapshot snapshot = {0};
    if (snapshot_open(snapshot_fd, &snapshot) < 0)
        return;
    RememberedProcess *process = find(remembered, pid);
    if (process)
        forget(remembered, process);
    shrink(remembered, MAX_BYTES);

    process = NEW(RememberedProcess);
    *process = (RememberedProcess){.pid = pid, .maps = xstrdup(snapshot.maps)};
    HASH_ADD(hh, remembered->processes, pid, sizeof(pid), process);
    remembered->bytes += sizeof(*process) + strlen(process->maps);
}

int remembered_get(const Remembered *remembered, pid_t pid) {
    const RememberedProcess *process = find(remembered, pid);
    if (!process)
        return -ENOENT;
    AUTO(buffer_done) Buffer content = {0};
    snapshot_put_mappings(&content, process->maps);
    return snapshot_seal(&content);
}

void remembered_done(Remembered *remembered) {
    shrink(remembered, 0);
}
