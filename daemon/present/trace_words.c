#include "present/trace_words.h"

#include "model/measure.h"
#include "present/words.h"

/* A shorter quiet time says nothing about how it was before. */
#define LEAST_QUIET_US (2 * SEC)
#define COMMAND_BYTES 300

void words_waker(Buffer *out, const Task *task) {
    const Waker *waker = task->waker;
    if (!waker)
        return;
    if (waker->tid) {
        words_task(out, &(Task){.tid = waker->tid, .comm = waker->comm});
        return;
    }
    buffer_puts(out, "an interrupt");
    const char *frame;
    size_t length = waker_interrupt_handler(waker, &frame);
    if (length == 0)
        return;
    AUTO(free) char *handler = xasprintf(" (%.*s)", (int)length, frame);
    text_escape(out, handler);
}

void words_victim(Buffer *out, const WaitGroup *victim) {
    const Task *task = victim->task;
    text_escape(out, task->comm ?: "a task");
    buffer_puts(out, task->unit || task->pod ? " " : "");
    words_owner(out, task);
    buffer_puts(out, " waited ");
    words_count(out, victim->lengths.waits, "time");
    buffer_puts(out, task->syscall ? " in " : " ");
    words_call(out, task, false);
    buffer_printf(out, ", typically %s", format_duration(lengths_percentile(&victim->lengths, 50)).text);
    buffer_printf(out, " and up to %s", format_duration(lengths_longest(&victim->lengths)).text);
}

void words_slowdown(Buffer *out, const Slowdown *slowdown) {
    words_victim(out, slowdown->victims.items);
    buffer_puts(out, ". ");
    if (slowdown->quiet_us >= LEAST_QUIET_US) {
        buffer_printf(out, "In the %s before, ", format_duration(slowdown->quiet_us).text);
        buffer_printf(out, "no such wait reached %s. ", format_duration(slowdown->min_wait_us).text);
    }
    words_task_and_owner(out, slowdown->actor.process);
    buffer_printf(out, " likely did about %u%% of the I/O on ", slowdown->actor.share);
    text_escape(out, slowdown->device);
    buffer_puts(out, " meanwhile, which came to ");
    measure_format(MEASURE_TRANSFERRED_BYTES, (double)slowdown->bytes_per_second, out);
    buffer_puts(out, " a second.");
}

void words_actor_command(Buffer *out, const Actor *actor) {
    words_task(out, actor->process);
    buffer_puts(out, ": ");
    size_t start = out->length;
    words_command(out, actor->process);
    words_cut(out, start + COMMAND_BYTES);
}
