#include "unwind/stack_copy_job.h"

#include <poll.h>

#include "host/host_files.h"
#include "host/proc_parse.h"
#include "unwind/stack_memory.h"

#define STEADY_US (20 * MSEC) /* see expects_seen_state() */
#define BURSTS_STEADY_US (400 * MSEC)
#define GIVE_UP_US (900 * MSEC)
#define RETRY_NS 500000
#define STACK_COPY_BYTES ((size_t)16 << 20)
#define STACK_BYTES ((size_t)2 << 20)
#define TEXT_BYTES 16384

/* A thread's result, besides errno values. */
#define PENDING (-EAGAIN)
#define MOVED_ON (-ESTALE)
#define NOT_SAMPLED (-ETIME)
#define FOREIGN (-ENOEXEC)
#define REPLACED (-EIDRM)
#define NO_PERF (-ENOSYS)

typedef struct CopiedThread {
    const ThreadOrder *order;
    int task_fd;
    PerfEvent event;
    int perf_error;
    Buffer kernel_text;
    ThreadOutcome outcome;
} CopiedThread;

typedef struct CopyJob {
    StackCopyOrder order;
    StackMemory memory;
    CopiedThread threads[STACK_COPY_MAX_THREADS];
    Buffer content, text;
} CopyJob;

/* Gives a text that changes whenever the thread gets a CPU. Returns PENDING if the thread is found to be running. */
static int read_run_count(int task_fd, Buffer *out) {
    if (read_file_at(task_fd, "schedstat", TEXT_BYTES, out) == 0 && !endswith(buffer_string(out), " 0\n"))
        return 0;

    /* This kernel keeps no such count, so the times that the thread has left a CPU have to serve. That count misses a
     * thread that is still on one, even in a sleeping state. The read of its system call finds that out. */
    int r = read_file_at(task_fd, "syscall", TEXT_BYTES, out);
    if (r < 0)
        return r;
    if (proc_syscall_is_running(buffer_string(out)))
        return PENDING;
    ProcStatus status;
    r = proc_read_status(task_fd, &status, "status");
    if (r < 0)
        return r;
    buffer_truncate(out, 0);
    buffer_printf(out, "%c %ju", status.state, (uintmax_t)(status.switches + status.preemptions));
    return 0;
}

static bool is_same_place(const SyscallRegisters *a, const SyscallRegisters *b) {
    return a->sp == b->sp && a->pc == b->pc && a->number == b->number;
}

static Registers entry_registers(const SyscallRegisters *now, const SyscallRegisters *seen) {
    static const uint8_t arguments[] = {ARCH_SYSCALL_ARGUMENT_REGISTERS};
    Registers registers = {0};
    register_set(&registers, ARCH_REGISTER_SP, now->sp);
    register_set(&registers, ARCH_REGISTER_PC, now->pc);
    for (size_t i = 0; i < ELEMENTS(arguments) && now->number >= 0; i++)
        register_set(&registers, arguments[i], now->args[i]);
    if (seen->fp_known && seen->sp == now->sp && seen->pc == now->pc)
        register_set(&registers, ARCH_REGISTER_FP, seen->fp);
    return registers;
}

static bool has_woken(const CopiedThread *thread) {
    ProcStatus status;
    return proc_read_status(thread->task_fd, &status, "status") < 0 || status.switches != thread->order->switches;
}

/* The same call from the same place can wait for something else the next time. So the engine's kernel stack fits only
 * the very sleep that it saw. */
static bool has_new_place(const CopyJob *capture, const CopiedThread *thread, const SyscallRegisters *entry) {
    const ThreadOrder *seen = thread->order;
    if (seen->state == 'R' || (seen->entry.known && !is_same_place(entry, &seen->entry)))
        return true;
    return capture->order.kernel_stacks && (!seen->entry.known || has_woken(thread));
}

/* Two functions can call one wrapper at the same depth, and then only the link register tells them apart. So the one
 * that the engine saw counts only if the thread has not woken since. */
static void add_link_register(const CopiedThread *thread, Registers *registers) {
    if (ARCH_HAS_LINK_REGISTER && register_is_known(registers, ARCH_REGISTER_FP) && !has_woken(thread))
        register_set(registers, ARCH_REGISTER_LINK, thread->order->entry.link);
}

static int read_new_place(CopiedThread *thread, ThreadOutcome *outcome) {
    ProcStatus status;
    int r = proc_read_status(thread->task_fd, &status, "status");
    if (r < 0)
        return r;
    outcome->state = status.state;
    if (read_file_at(thread->task_fd, "stack", TEXT_BYTES, &thread->kernel_text) >= 0)
        outcome->kernel_text = buffer_string(&thread->kernel_text);
    return status.state == 'R' ? PENDING : 0;
}

static int copy_asleep(CopyJob *capture, CopiedThread *thread) {
    AUTO(buffer_done) Buffer runs = {0};
    SyscallRegisters entry;
    int r = read_run_count(thread->task_fd, &runs);
    if (r < 0 || (r = read_file_at(thread->task_fd, "syscall", TEXT_BYTES, &capture->text)) < 0 ||
        (r = proc_parse_syscall(buffer_string(&capture->text), &entry)) < 0)
        return r;
    if (!entry.known)
        return proc_syscall_is_running(buffer_string(&capture->text)) ? PENDING : -ENODATA;

    ThreadOutcome outcome = {.in_syscall = entry.number >= 0, .syscall = entry.number};
    if (has_new_place(capture, thread, &entry)) {
        r = capture->order.follow ? read_new_place(thread, &outcome) : MOVED_ON;
        if (r < 0)
            return r;
    }

    size_t length = capture->content.length;
    Registers registers = entry_registers(&entry, &thread->order->entry);
    add_link_register(thread, &registers);
    stack_copy_put_thread(&capture->content, thread - capture->threads, &registers);
    stack_memory_copy(&capture->memory, entry.sp, &capture->content);
    outcome.oracle_known = capture->order.oracle.event &&
                           oracle_peek(&capture->memory.target, &capture->order.oracle, &outcome.oracle_event);
    r = read_run_count(thread->task_fd, &capture->text);
    if (r < 0 || !streq(buffer_string(&runs), buffer_string(&capture->text))) {
        buffer_truncate(&capture->content, length);
        return r < 0 ? r : PENDING;
    }
    thread->outcome = outcome;
    return 0;
}

static int copy_running(CopyJob *capture, CopiedThread *thread) {
    if (!thread->event.ring && !thread->perf_error)
        thread->perf_error =
            perf_event_sample_user(&thread->event, thread->order->tid, perf_event_period_us(thread->order->in_bursts));
    PerfSample sample;
    if (thread->perf_error || !perf_event_next(&thread->event, &sample))
        return PENDING;
    if (!sample.registers.known)
        return FOREIGN;

    stack_copy_put_thread(&capture->content, thread - capture->threads, &sample.registers);
    stack_memory_extend(&capture->memory,
                        &(StackPiece){.address = sample.registers.values[ARCH_REGISTER_SP],
                                      .size = sample.stack_size,
                                      .bytes = sample.stack},
                        &capture->content);
    thread->outcome = (ThreadOutcome){.state = 'R', .sampled = !thread->event.user_only, .chain = sample.kernel};
    return 0;
}

/* For a short while, a thread is expected to come back to the state in which the engine saw it, and is copied only in
 * that state. A thread that runs in bursts is given longer for its perf sample. */
static bool expects_seen_state(const CopiedThread *thread, usec_t elapsed_us) {
    const ThreadOrder *seen = thread->order;
    bool awaits_burst = seen->state == 'R' && seen->in_bursts && !thread->perf_error;
    return seen->state && elapsed_us < (awaits_burst ? BURSTS_STEADY_US : STEADY_US);
}

/* One try for one thread. */
static int attempt(CopyJob *capture, CopiedThread *thread, usec_t elapsed_us) {
    bool running = thread->order->state == 'R', follow = capture->order.follow;
    bool steady = expects_seen_state(thread, elapsed_us);
    int r = PENDING;
    if (running || thread->event.ring)
        r = copy_running(capture, thread);
    if (r == PENDING && (!running || !steady || thread->perf_error))
        r = copy_asleep(capture, thread);
    if (r == MOVED_ON && steady)
        return PENDING;
    if (r != PENDING || steady)
        return r;

    if (!running && !follow)
        return MOVED_ON;
    r = copy_running(capture, thread);
    if (thread->perf_error && elapsed_us >= STEADY_US)
        return thread->perf_error == -ESRCH ? -ESRCH : NO_PERF;
    return r == PENDING && elapsed_us >= GIVE_UP_US ? NOT_SAMPLED : r;
}

static void capture_threads(CopyJob *capture) {
    usec_t start_mono = clock_now(CLOCK_MONOTONIC);
    for (usec_t elapsed_us = 0;; elapsed_us = clock_now(CLOCK_MONOTONIC) - start_mono) {
        struct pollfd events[STACK_COPY_MAX_THREADS];
        size_t pending = 0;
        FOREACH(thread, capture->threads, capture->order.count) {
            if (thread->outcome.error != PENDING)
                continue;
            thread->outcome.error = attempt(capture, thread, elapsed_us);
            if (thread->outcome.error == PENDING)
                events[pending++] = (struct pollfd){thread->event.ring ? thread->event.fd : -1, POLLIN, 0};
            else
                perf_event_close(&thread->event);
        }
        if (pending == 0)
            return;
        ppoll(events, pending, &(struct timespec){.tv_nsec = elapsed_us < STEADY_US ? RETRY_NS : 10 * RETRY_NS}, NULL);
    }
}

/* The leader may be a zombie, so the memory is reached through the first thread that has any. */
static int open_memory(CopyJob *capture) {
    size_t budget = MIN(STACK_BYTES, STACK_COPY_BYTES / MAX(capture->order.count, 1));
    int r = -ESRCH;
    FOREACH(thread, capture->threads, capture->order.count) {
        stack_memory_close(&capture->memory);
        r = thread->task_fd < 0 ? thread->task_fd : stack_memory_open(&capture->memory, thread->task_fd, budget);
        if (r == 0)
            return 0;
    }
    if (capture->order.count > 0)
        return r;
    AUTO(close) int task_fd = host_open_task(HOST_ROOT, capture->order.pid, capture->order.pid);
    return task_fd < 0 ? task_fd : stack_memory_open(&capture->memory, task_fd, budget);
}

static int send_outcomes(Job *job, const CopyJob *capture) {
    AUTO(buffer_done) Buffer part = {0};
    for (size_t i = 0; i < capture->order.count; i++) {
        const ThreadOutcome *outcome = &capture->threads[i].outcome;
        buffer_pack_u64(&part, -outcome->error);
        buffer_pack_u64(&part, (uint8_t)outcome->state);
        buffer_pack_string(&part, outcome->kernel_text);
        buffer_pack_u64(&part, outcome->sampled);
        buffer_pack_u64(&part, outcome->in_syscall);
        buffer_pack_u64(&part, outcome->syscall);
        buffer_pack_u64(&part, outcome->oracle_known);
        buffer_pack_u64(&part, outcome->oracle_event);
        buffer_pack_bytes(&part, outcome->chain.addresses, outcome->chain.count * sizeof(uint64_t));
        if (part.length < MESSAGE_MAX / 2 && i + 1 < capture->order.count)
            continue;
        int r = job_send_part(job, &part, NULL, 0);
        if (r < 0)
            return r;
        buffer_truncate(&part, 0);
    }
    return 0;
}

bool stack_copy_next_outcome(Cursor *part, ThreadOutcome *ret) {
    ret->error = -(int)cursor_u64(part);
    ret->state = (char)cursor_u64(part);
    ret->kernel_text = cursor_string(part);
    ret->sampled = cursor_u64(part);
    ret->in_syscall = cursor_u64(part);
    ret->syscall = (long)cursor_u64(part);
    ret->oracle_known = cursor_u64(part);
    ret->oracle_event = (int32_t)cursor_u64(part);
    size_t size;
    const void *addresses = cursor_bytes(part, &size);
    ret->chain.count = MIN(size / sizeof(uint64_t), PERF_MAX_FRAMES);
    if (addresses)
        memcpy(ret->chain.addresses, addresses, ret->chain.count * sizeof(uint64_t));
    return !part->failed;
}

static int capture_run(CopyJob *capture, Job *job) {
    int r = open_memory(capture);
    if (r < 0)
        return r;
    mappings_print_code(&capture->memory.mappings, &capture->text);
    stack_copy_put_mappings(&capture->content, buffer_string(&capture->text));
    capture_threads(capture);
    if (!stack_memory_is_current(&capture->memory))
        return REPLACED;

    AUTO(close) int fd = stack_copy_seal(&capture->content);
    if (fd < 0)
        return fd;
    r = send_outcomes(job, capture);
    return r < 0 ? r : job_send_part(job, NULL, &fd, 1);
}

static int run_copy(Job *job) {
    AUTO(free) CopyJob *capture = NEW(CopyJob);
    memcpy(&capture->order, job->request.data, MIN(job->request.left, sizeof(capture->order)));
    capture->memory = STACK_MEMORY_CLOSED;
    for (size_t i = 0; i < capture->order.count; i++) {
        const ThreadOrder *order = &capture->order.threads[i];
        int fd = host_open_task(HOST_ROOT, capture->order.pid, order->tid);
        capture->threads[i] = (CopiedThread){.order = order, .task_fd = fd, .outcome.error = fd < 0 ? fd : PENDING};
    }

    int r = capture_run(capture, job);
    FOREACH(thread, capture->threads, capture->order.count) {
        close_cleanup(&thread->task_fd);
        buffer_done(&thread->kernel_text);
    }
    stack_memory_close(&capture->memory);
    buffer_done(&capture->content);
    buffer_done(&capture->text);
    return r;
}

/* Running threads have a kind of job of their own, so that waiting for their perf samples delays no copy of a sleeping
 * thread. Only the first kind has a `max_sleep_us`: the others may open a perf event, which can sleep when all is well.
 */
static const JobKind asleep_job = {.run = run_copy, .timeout_us = 2 * SEC, .max_sleep_us = 250 * MSEC};
static const JobKind following_job = {.run = run_copy, .timeout_us = 3 * SEC};
static const JobKind running_job = {.run = run_copy, .timeout_us = 3 * SEC};

static const JobKind *copy_job(const StackCopyOrder *order) {
    if (order->count > 0 && order->threads[0].state == 'R')
        return &running_job;
    return order->follow ? &following_job : &asleep_job;
}

void stack_copy_submit(Pool *probes, const StackCopyOrder *order, JobOrder job) {
    AUTO(buffer_done) Buffer request = {0};
    buffer_append(&request, order, offsetof(StackCopyOrder, threads) + order->count * sizeof(ThreadOrder));
    job.kind = copy_job(order);
    job.target = order->pid;
    job.request = &request;
    pool_submit(probes, &job);
}

Missing stack_copy_failure(int error) {
    switch (error) {
    case MOVED_ON:
        return MISSING(MOVED_ON, "the task moved on before its stack was copied");
    case NOT_SAMPLED:
        return MISSING(RUNNING, "the task is runnable, but gave no perf sample");
    case NO_PERF:
        return MISSING(UNSUPPORTED, "the task is running, and perf events are not allowed or not built in");
    case REPLACED:
        return MISSING(GONE, "the process ended, or ran another program, meanwhile");
    case FOREIGN:
        return MISSING(UNSUPPORTED, "not a 64-bit program");
    case -ENODATA:
        return MISSING(GONE, "it is a kernel thread, or has exited");
    default:
        return missing_from_error(error);
    }
}
