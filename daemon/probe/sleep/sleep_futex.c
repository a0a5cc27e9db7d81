/* The kernel knows the owner of a PI futex only. For any other, glibc's mutex names one in memory, and since any
 * other lock can have any bytes there, all of it has to fit before the name is believed. */
#include <inttypes.h>

#include "host/host_files.h"
#include "host/mappings.h"
#include "probe/sleep/futex_call.h"
#include "probe/sleep/sleep_readers.h"

#define MAX_THREADS 32768
#define MAX_USERS 65536
#define MAX_MAPS_BYTES ((size_t)16 << 20)

/* The start of pthread_mutex_t. A 32-bit program has the last two the other way round. */
typedef struct GlibcMutex {
    uint32_t lock, count, owner, users, kind;
} GlibcMutex;

enum {
    KIND_TYPE = 3,
    KIND_RECURSIVE = 1,
    KIND_ROBUST = 16,
    KIND_SHARED = 128,
    KIND_ELISION = 256 | 512,
};

#define NO_OWNER \
    MISSING(NOT_NAMED, "no owner can be known: it is a condition variable, or a lock that is not glibc's mutex")

/* The owner's id as its own PID namespace has it, or 0 if this is no locked mutex. */
static pid_t owner_of(const GlibcMutex *mutex, const uint64_t *args) {
    uint32_t in_word = mutex->lock & FUTEX_TID_MASK;
    if (futex_is_pi(args))
        return (pid_t)in_word;
    if (mutex->lock != (uint32_t)args[2] || mutex->users == 0 || mutex->users > MAX_USERS ||
        mutex->kind & ~(KIND_TYPE | KIND_ROBUST | KIND_SHARED | KIND_ELISION))
        return 0;
    if (mutex->kind & KIND_ROBUST)
        return mutex->lock & FUTEX_WAITERS && mutex->count > 0 ? (pid_t)in_word : 0;
    bool fits = mutex->lock == LOCKED_WITH_WAITERS && !(mutex->kind & KIND_SHARED) == futex_is_private(args) &&
                (mutex->count > 0) == ((mutex->kind & KIND_TYPE) == KIND_RECURSIVE);
    return fits && mutex->owner <= FUTEX_TID_MASK ? (pid_t)mutex->owner : 0;
}

static bool has_inner_id(const HolderSearch *search, ThreadId thread, pid_t inner) {
    ProcStatus status;
    return proc_read_status(search->root_fd, &status, "proc/%d/task/%d/status", thread.pid, thread.tid) >= 0 &&
           status.state != 'Z' && (status.inner_tid ?: thread.tid) == inner;
}

static ThreadId find_in_process(const HolderSearch *search, pid_t pid, pid_t inner) {
    if (has_inner_id(search, (ThreadId){inner, pid}, inner))
        return (ThreadId){inner, pid};
    AUTO(thread_set_done) ThreadSet threads = {0};
    if (!has_inner_id(search, (ThreadId){pid, pid}, pid))
        threads = process_threads(search->root_fd, pid, MAX_THREADS);
    FOREACH(thread, threads.items, threads.count)
        if (has_inner_id(search, *thread, inner))
            return *thread;
    return (ThreadId){0};
}

static Mappings read_mappings(const HolderSearch *search, pid_t pid) {
    AUTO(free) char *path = xasprintf("proc/%d/maps", pid);
    AUTO(buffer_done) Buffer text = {0};
    if (!thread_set_has(search->memory_stuck, pid))
        read_file_at(search->root_fd, path, MAX_MAPS_BYTES, &text);
    return mappings_parse(buffer_string(&text));
}

static bool maps_the_same(const HolderSearch *search, pid_t pid, const Mapping *shared) {
    AUTO(mappings_done) Mappings mappings = read_mappings(search, pid);
    FOREACH(mapping, mappings.items, mappings.count)
        if (mapping->inode == shared->inode && mapping->device == shared->device)
            return true;
    return thread_set_has(search->memory_stuck, pid);
}

/* The owner of a shared mutex is in the waiter's PID namespace, and has the same memory mapped. */
static ThreadId find_in_others(HolderSearch *search, const ThreadCall *call, pid_t inner) {
    AUTO(mappings_done) Mappings own = read_mappings(search, call->thread.pid);
    const Mapping *shared = mappings_find(&own, call->args[0]);
    if (!shared || !shared->shared_writable)
        return (ThreadId){0};
    AUTO(free) char *namespace = host_read_link(search->root_fd, "proc/%d/ns/pid", call->thread.pid);
    const Processes *all = holder_search_processes(search);
    FOREACH(process, all->items, all->count) {
        if (thread_set_has(search->in_exec, process->pid))
            continue;
        AUTO(free) char *other = host_read_link(search->root_fd, "proc/%d/ns/pid", process->pid);
        ThreadId owner = streq(other, namespace) ? find_in_process(search, process->pid, inner) : (ThreadId){0};
        if (owner.tid)
            return maps_the_same(search, owner.pid, shared) ? owner : (ThreadId){0};
    }
    return (ThreadId){0};
}

static Missing find_owner(HolderSearch *search, const ThreadCall *call, Sleep *sleep) {
    AUTO(target_memory_close) TargetMemory memory = TARGET_MEMORY_CLOSED;
    Missing trouble = holder_search_open_memory(search, call, &memory);
    GlibcMutex mutex = {0};
    if (is_missing(trouble))
        return trouble;
    if (target_memory_read(&memory, call->args[0], &mutex,
                           futex_is_pi(call->args) ? sizeof(mutex.lock) : sizeof(mutex)) < 0)
        return MISSING(NOT_TRIED, "not tried: the lock is not in memory");
    if (call->is_compat)
        mutex.users = TAKE_VALUE(mutex.kind, mutex.users);
    pid_t inner = owner_of(&mutex, call->args);
    if (!inner)
        return NO_OWNER;
    sleep->need = NEED_TO_GO_ON;
    sleep->holder = find_in_process(search, call->thread.pid, inner);
    if (!sleep->holder.tid && !futex_is_private(call->args))
        sleep->holder = find_in_others(search, call, inner);
    return sleep->holder.tid
               ? NOT_MISSING
               : MISSING(GONE, "its owner is gone: that thread ended with it held, or stayed behind in a fork");
}

/* pthread_join() waits for the kernel to clear the word that holds the thread's id. */
static bool follow_join(const HolderSearch *search, const ThreadCall *call, Sleep *sleep) {
    uint32_t value = call->args[2];
    if (!futex_is_plain_wait(call->args) || futex_is_private(call->args) || value <= LOCKED_WITH_WAITERS ||
        value > FUTEX_TID_MASK)
        return false;
    ThreadId joined = find_in_process(search, call->thread.pid, (pid_t)value);
    if (!joined.tid || joined.tid == call->thread.tid)
        return false;
    sleep->cause = CAUSE_PROCESS_WAIT;
    sleep->holder = joined;
    return true;
}

void read_futex_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep) {
    sleep->certainty = CERTAINTY_MEASURED;
    if (follow_join(search, call, sleep))
        return;
    sleep->cause = CAUSE_FUTEX;
    sleep->resource.path = xasprintf("0x%" PRIx64, call->args[0]);
    missing_assign(&sleep->no_holder, futex_may_be_mutex(call->args) ? find_owner(search, call, sleep) : NO_OWNER);
}

/* A call with a timeout goes on under this name after a stop, with the arguments that it had. */
void read_restarted_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep) {
    if (thread_call_is_in(call, "futex_wait* futex_do_wait"))
        read_futex_sleep(search, call, sleep);
}
