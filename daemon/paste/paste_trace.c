#include "paste/paste_trace.h"

#include "model/frame_pattern.h"

/* Nothing calls these. */
#define ENTRY_POINTS \
    "entry_SYS* entry_INT80* system_call* ret_from_fork* ret_from_kernel_*thread ret_fast_syscall el0t_*_sync " \
    "el0_svc_naked tracesys* int_signal child_rip kernel_thread_helper start_kernel_thread ia32_sysret " \
    "return_from_SYSCALL_64 retint_user retint_signal"
/* A stack that gets as far as one of these lacks nothing of interest. */
#define OUTER_FRAMES \
    ENTRY_POINTS " do_syscall_* do_fast_syscall_* do_int80_* kthread el0* invoke_syscall sys_* stub_* *page_fault " \
                 "asm_* *ret_to_user* work_pending slow_work_pending dabt_usr ret_from_* swapgs_* *exit_to_user* " \
                 "handle_exception syscall_common do_trap_ecall_u"
#define SCHEDULER "switch_to* context_switch schedule schedule_loop"
/* Addresses that every wait leaves on its stack, as data. */
#define LITTER \
    "pfx_* *wake_function* wake_up_* try_to_wake_up ttwu_* *_waitqueue srso_* finish_wait prepare_to_wait* " \
    "abort_exclusive_wait bit_wait* raw_spin_* update_* pick_next_* dequeue_* enqueue_*"

static bool frame_is(const char *frame, const char *patterns) {
    FrameName name = frame_name(frame);
    return frame_matches(&name, patterns);
}

static const char *last_frame(const Strings *frames) {
    return frames->count > 0 ? frames->items[frames->count - 1] : "";
}

static bool same_function(const char *a, const char *b) {
    return frame_name_length(a) == frame_name_length(b) && strncmp(a, b, frame_name_length(a)) == 0;
}

void trace_add(Trace *trace, const char *frame, FrameStyle style) {
    if (style == FRAME_CALLEE && same_function(last_frame(&trace->sure), frame))
        return;
    if (style != FRAME_UNRELIABLE) {
        trace->cut |= trace->sure.count >= TRACE_MAX_FRAMES;
        if (trace->sure.count < TRACE_MAX_FRAMES)
            strings_add(&trace->sure, frame);
    }
    if (trace->all.count < TRACE_MAX_FRAMES && (style != FRAME_UNRELIABLE || !frame_is(frame, LITTER)))
        strings_add(&trace->all, frame);
    trace->bare += style == FRAME_BARE;
}

void trace_done(Trace *trace) {
    strings_done(&trace->sure);
    strings_done(&trace->all);
    *trace = (Trace){0};
}

bool trace_ends_before(const Trace *trace, const char *frame) {
    const char *last = last_frame(&trace->sure);
    if (frame_is(last, ENTRY_POINTS))
        return trace->sure.count > 1 && !frame_is(frame, OUTER_FRAMES);
    bool innermost = startswith(frame, "__schedule+") || startswith(frame, "__switch_to+");
    return innermost && trace->sure.count > 2 && !frame_is(last, SCHEDULER " finish_task_switch");
}

int trace_direction(const Trace *trace) {
    if (trace->sure.count < 2)
        return 0;
    return frame_is(trace->sure.items[0], SCHEDULER " finish_task_switch") -
           frame_is(last_frame(&trace->sure), SCHEDULER);
}

bool trace_is_dump(const Trace *trace) {
    FOREACH(frame, trace->sure.items, MIN(trace->sure.count, 4))
        if (frame_is(*frame, "dump_stack*"))
            return true;
    return false;
}

/* The outermost wrapper has the name that the program used: __x64_sys_pwrite64 calls ksys_pwrite64. */
static void find_syscall(const Strings *frames, Task *task) {
    FOREACH(frame, frames->items, frames->count) {
        FrameName name = frame_name(*frame);
        const char *call = startswith(name.function, "sys_");
        if (!call || startswith(*frame, "do_sys_") || startswith(*frame, "ksys_") || startswith(*frame, "__sys_") ||
            frame_matches(&name, "sys_call* sys_trace*"))
            continue;
        const char *old_name = startswith(call, "new"); /* sys_newstat is stat(2) */
        string_replace(&task->syscall, old_name && !streq(call, "newfstatat") ? old_name : call);
    }
}

TraceQuality trace_apply(const Trace *trace, Task *task) {
    /* A kernel with no unwinder vouches for no frame, or only for the first. */
    bool unreliable = trace->sure.count <= 2 && trace->all.count > 2 * trace->sure.count;
    const Strings *frames = unreliable ? &trace->all : &trace->sure;
    if (frames->count == 0) {
        task_set_missing(task, FIELD_KERNEL_STACK, MISSING(NOT_NAMED, "the text has no stack for this task"));
        return TRACE_ABSENT;
    }

    task->kernel_stack = stack_new();
    FOREACH(frame, frames->items, frames->count)
        stack_add(task->kernel_stack, *frame);
    if (unreliable) {
        task_set_missing(task, FIELD_KERNEL_STACK,
                         MISSING(UNCERTAIN, "only unreliable frames (marked ?), so the cause is a guess"));
        return TRACE_UNRELIABLE;
    }
    find_syscall(frames, task);
    if (trace->cut || !(trace->closed || frame_is(last_frame(frames), OUTER_FRAMES))) {
        task_set_missing(task, FIELD_KERNEL_STACK, MISSING(UNCERTAIN, "cut short in the text"));
        return TRACE_CUT;
    }
    return TRACE_WHOLE;
}
