#include "model/thread_set.h"

void thread_set_add(ThreadSet *set, ThreadId thread) {
    *ARRAY_PUSH(set->items, set->count) = thread;
}

void thread_set_extend(ThreadSet *set, const ThreadSet *more) {
    FOREACH(thread, more->items, more->count)
        thread_set_add(set, *thread);
}

void thread_set_sort(ThreadSet *set) {
    if (set->count == 0)
        return;
    qsort(set->items, set->count, sizeof(ThreadId), compare_pids);
    size_t kept = 1;
    FOREACH(thread, set->items, set->count)
        if (thread->tid != set->items[kept - 1].tid)
            set->items[kept++] = *thread;
    set->count = kept;
}

bool thread_set_has(const ThreadSet *set, pid_t tid) {
    return set->count > 0 && bsearch(&tid, set->items, set->count, sizeof(ThreadId), compare_pids);
}

bool thread_set_covers(const ThreadSet *set, const ThreadSet *other) {
    FOREACH(thread, other->items, other->count)
        if (!thread_set_has(set, thread->tid))
            return false;
    return true;
}

void thread_set_done(ThreadSet *set) {
    free(set->items);
    *set = (ThreadSet){0};
}

void thread_set_pack(const ThreadSet *set, Buffer *out) {
    buffer_pack_u64(out, set->count);
    FOREACH(thread, set->items, set->count)
        buffer_append(out, thread, sizeof(*thread));
}

ThreadSet thread_set_unpack(Cursor *cursor) {
    ThreadSet set = {0};
    ThreadId thread;
    for (uint64_t left = cursor_u64(cursor); left > 0 && cursor_copy(cursor, &thread, sizeof(thread)); left--)
        thread_set_add(&set, thread);
    return set;
}
