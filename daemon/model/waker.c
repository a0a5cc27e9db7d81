#include "model/waker.h"

#include "model/frame_pattern.h"

static const char tracing_frames[] = "bpf_prog_* bpf_get_stack* bpf_trace_* traceiter_* trace_sched_waking 0x*";
/* Where work begins that is done on the back of whichever task runs. */
static const char interrupt_frames[] =
    "handle_softirqs do_softirq softirqentry_text_start handle_irq_event* handle_percpu_devid_irq hrtimer_interrupt "
    "common_interrupt sysvec_* asm_sysvec_* asm_common_interrupt fred_extint gic_handle_irq do_interrupt_handler "
    "flush_smp_call_function_queue irq_work_run*";
/* These are the same whatever the wake-up is for. */
static const char waking_frames[] = "try_to_wake_up *wake_up* *wake_function wake_page_function wake_bit_function "
                                    "complete* swake_* folio_wake* *wakeup";

void waker_assign(Waker **member, const Waker *source) {
    AUTO(free) Waker *old = TAKE_PTR(*member);
    if (source) {
        *member = NEW(Waker);
        **member = (Waker){source->tid, xstrdup(source->comm), stack_ref(source->kernel_stack)};
    }
    if (old) {
        free(old->comm);
        stack_unref(old->kernel_stack);
    }
}

static bool is_among(const char *frame, const char *patterns) {
    FrameName name = frame_name(frame);
    return frame_matches(&name, patterns);
}

Waker waker_from_stack(pid_t tid, const char *comm, const Stack *stack) {
    Waker waker = {tid, (char *)comm, stack_new()};
    FOREACH(frame, stack->frames.items, stack->frames.count) {
        if (waker.kernel_stack->frames.count == 0 && is_among(*frame, tracing_frames))
            continue;
        stack_add(waker.kernel_stack, *frame);
        if (is_among(*frame, interrupt_frames))
            return (Waker){.kernel_stack = waker.kernel_stack};
    }
    return waker;
}

size_t waker_interrupt_handler(const Waker *waker, const char **ret_name) {
    for (size_t i = 0; waker->kernel_stack && i < waker->kernel_stack->frames.count; i++)
        if (!is_among(waker->kernel_stack->frames.items[i], waking_frames)) {
            *ret_name = waker->kernel_stack->frames.items[i];
            return frame_name_length(*ret_name);
        }
    return 0;
}
