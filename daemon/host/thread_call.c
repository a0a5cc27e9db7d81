#include "host/thread_call.h"

#include "host/host_files.h"
#include "host/proc_parse.h"
#include "host/task_names.h"
#include "model/frame_pattern.h"

static char *read_own(const ThreadCall *call, const char *file) {
    return host_read(call->root_fd, "proc/%d/task/%d/%s", call->thread.pid, call->thread.tid, file);
}

static Stack *read_stack(const ThreadCall *call) {
    AUTO(free) char *text = read_own(call, "stack");
    if (text)
        return proc_parse_stack(text);
    AUTO(free) char *innermost = read_own(call, "wchan");
    Stack *stack = stack_new();
    stack_add(stack, innermost ?: "0");
    return stack;
}

int thread_call_read(int root_fd, ThreadId thread, ThreadCall *ret) {
    ThreadCall call = {.root_fd = root_fd, .thread = thread};
    AUTO(free) char *text = read_own(&call, "syscall");
    SyscallRegisters entry;
    if (!text)
        return -errno;
    if (proc_parse_syscall(text, &entry) < 0 || !entry.known || entry.number < 0)
        return -EAGAIN;
    AUTO(stack_unref) Stack *stack = entry_may_be_compat(&entry) ? read_stack(&call) : NULL;
    call.is_compat = stack_is_compat(stack);
    call.name = syscall_name(entry.number, call.is_compat);
    memcpy(call.args, entry.args, sizeof(call.args));
    *ret = call;
    return 0;
}

void thread_call_done(ThreadCall *call) {
    free(TAKE_PTR(call->name));
}

bool thread_call_is_in(const ThreadCall *call, const char *frames) {
    AUTO(stack_unref) Stack *stack = read_stack(call);
    return stack_has_frame(stack, 0, frames);
}

char *thread_call_target(const ThreadCall *call, int fd) {
    return host_read_link(call->root_fd, "proc/%d/task/%d/fd/%d", call->thread.pid, call->thread.tid, fd);
}

char *thread_call_fdinfo(const ThreadCall *call, int fd) {
    return host_read(call->root_fd, "proc/%d/task/%d/fdinfo/%d", call->thread.pid, call->thread.tid, fd);
}

ThreadSet process_threads(int root_fd, pid_t pid, size_t limit) {
    AUTO(strings_done) Strings names = host_list(root_fd, limit, "proc/%d/task", pid);
    ThreadSet threads = {0};
    pid_t tid;
    FOREACH(name, names.items, names.count)
        if (parse_pid(*name, &tid) >= 0)
            thread_set_add(&threads, (ThreadId){tid, pid});
    thread_set_sort(&threads);
    return threads;
}
