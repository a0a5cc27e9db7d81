#include "scan/wake_decoder.h"

#include <sys/sysmacros.h>

#include "host/cgroup_names.h"
#include "host/task_bits.h"
#include "scan/task_record.h"

#define REMEMBERED_CAUSES 256
#define KERNEL_MINOR_BITS 20

struct WakeDecoder {
    KernelSymbols *symbols;
    void (*classify)(Task *task);
    Collector *collector;
    struct {
        uint64_t stack;
        Cause cause;
    } causes[REMEMBERED_CAUSES];

    /* The record at hand. */
    struct wake_record record;
    uint64_t waker_frames[SCAN_MAX_FRAMES];
    const char *cgroup, *path;
    Stack *stack;
};

WakeDecoder *wake_decoder_new(KernelSymbols *symbols, void (*classify)(Task *task)) {
    WakeDecoder *decoder = NEW(WakeDecoder);
    decoder->symbols = symbols;
    decoder->classify = classify;
    decoder->collector = collector_new();
    return decoder;
}

void wake_decoder_free(WakeDecoder *decoder) {
    collector_free(decoder->collector);
    stack_unref(decoder->stack);
    free(decoder);
}

static void set_waker(const WakeDecoder *decoder, Task *task) {
    const struct wake_record *record = &decoder->record;
    AUTO(stack_unref)
    Stack *stack = kernel_symbols_resolve(decoder->symbols, decoder->waker_frames, record->waker_frame_count, false);
    AUTO(free) char *comm = xstrndup(record->waker_comm, sizeof(record->waker_comm));
    Waker waker = waker_from_stack(record->waker_tid, comm, stack);
    /* Without its whole stack, an interrupt would pass for the task that it interrupted. */
    if (waker.comm && (waker.kernel_stack->frames.count < 2 || record->waker_frame_count == SCAN_MAX_FRAMES))
        task_set_missing(task, FIELD_WAKER, MISSING(UNCERTAIN, "its stack does not tell a task from an interrupt"));
    else if (waker.comm && !waker.tid)
        task_set_missing(task, FIELD_WAKER, MISSING(NOT_NAMED, "it is outside this PID namespace"));
    else
        waker_assign(&task->waker, &waker);
    stack_unref(waker.kernel_stack);
}

/* The collector makes the task, so that it is the same as a scan's. */
static Task *make_task(const WakeDecoder *decoder, const Wakeup *wakeup) {
    ScannedThread scanned = task_record_convert(&decoder->record.task);
    scanned.stack = decoder->stack;
    scanned.no_stack = decoder->stack ? NOT_MISSING : MISSING(FAILED, "the kernel gave none");
    collector_begin(decoder->collector, &(ScanOptions){.all_states = true});
    Task *task = task_ref(collector_add(decoder->collector, &scanned));
    const Sample *now = collector_sample(decoder->collector);
    task->since = now->time - usec_between(wakeup->end_mono, now->time_mono) - wakeup->length_us;
    collector_end(decoder->collector);

    task->waited_us = wakeup->length_us;
    task->since_exact = task->traced = true;
    return task;
}

static TracedWait describe(const Wakeup *wakeup) {
    const WakeDecoder *decoder = wakeup->source;
    const struct wake_record *record = &decoder->record;
    Task *task = make_task(decoder, wakeup);
    decoder->classify(task);
    set_waker(decoder, task);
    AUTO(free) char *cgroup = path_parts_join("0::", decoder->cgroup, record->cgroup_bytes);
    if (cgroup)
        cgroup_parse(cgroup, task);
    else
        task_set_missing(task, FIELD_CGROUP, MISSING(NOT_TRIED, "its path is too long for the trace"));
    return (TracedWait){task,
                        {.device = wakeup->device,
                         .mount_id = record->file.mount_id,
                         .from_lookup = record->file.from_lookup,
                         .path = path_parts_join("", decoder->path, record->path_bytes)}};
}

static Cause find_cause(WakeDecoder *decoder) {
    uint64_t stack = stack_hash(decoder->stack);
    __auto_type known = &decoder->causes[stack % REMEMBERED_CAUSES];
    if (decoder->stack && known->stack != stack) {
        Task task = {.state = 'D', .kernel_stack = decoder->stack};
        decoder->classify(&task);
        stack_unref(task.deciding_frames);
        known->stack = stack;
        known->cause = task.cause;
    }
    return decoder->stack ? known->cause : CAUSE_UNKNOWN;
}

/* The workers of the kernel differ by what they work for, and not by their own numbers. */
static uint64_t hash_program(const WakeDecoder *decoder) {
    const struct wake_record *record = &decoder->record;
    const struct task_record *task = &record->task;
    uint64_t hash = hash_string(HASH_SEED, task->flags & PF_WQ_WORKER ? task->work : task->comm);
    hash = hash_bytes(hash, decoder->cgroup, record->cgroup_bytes);
    return hash_u64(hash_u64(hash, task->registers.number), record->file.device);
}

bool wake_decoder_take(WakeDecoder *decoder, Cursor bytes, Wakeup *ret) {
    struct wake_record *record = &decoder->record;
    struct task_record *task = &record->task;
    if (!cursor_copy(&bytes, record, offsetof(struct wake_record, task)) || !task_record_take(&bytes, task) ||
        record->waker_frame_count > SCAN_MAX_FRAMES)
        return false;
    cursor_copy(&bytes, decoder->waker_frames, record->waker_frame_count * sizeof(uint64_t));
    decoder->cgroup = cursor_take(&bytes, record->cgroup_bytes);
    decoder->path = cursor_take(&bytes, record->path_bytes);
    if (bytes.failed)
        return false;

    stack_unref(TAKE_PTR(decoder->stack));
    if (task->frame_count > 0)
        decoder->stack =
            kernel_symbols_resolve(decoder->symbols, (const uint64_t *)task->frames, task->frame_count, false);
    uint32_t device = record->file.device;
    *ret = (Wakeup){
        .pid = task->pid,
        .tid = task->tid,
        .switches = task->switches,
        .end_mono = record->end_ns / 1000,
        .length_us = record->length_ns / 1000,
        .cause = find_cause(decoder),
        .device = makedev(device >> KERNEL_MINOR_BITS, device & ((1U << KERNEL_MINOR_BITS) - 1)),
        .program = hash_program(decoder),
        .stack = stack_hash(decoder->stack),
        .describe = describe,
        .source = decoder,
    };
    return true;
}
