#include "present/explanation_words.h"

#include <ctype.h>

#include "diagnose/summary.h"
#include "model/frame_pattern.h"
#include "present/words.h"

/* Of a longer chain, the middle is left out. */
#define MAX_TOLD_LINKS 6

static void put_object(Buffer *out, const Task *task) {
    if (!task->resource.path || !cause_in(task->cause, TRAIT_UNSEEN))
        return;
    buffer_puts(out, " (");
    text_escape(out, task->resource.path);
    buffer_putc(out, ')');
}

static void put_call(Buffer *out, const Task *task) {
    buffer_puts(out, task->syscall ? " in " : "");
    text_escape(out, task->syscall ?: "");
}

void words_rest(Buffer *out, const Task *task, bool many) {
    const char *is = many ? "are" : "is", *s = many ? "" : "s";
    if (task->cause == CAUSE_KERNEL_SPIN) {
        buffer_printf(out, "stay%s on a CPU inside the kernel", s);
    } else if (task_is_blocked(task) || task->cause != CAUSE_UNKNOWN) {
        words_waits_for(out, task, many);
    } else if (task->state == 'R') {
        buffer_printf(out, "%s running", is);
    } else if (state_is_stopped(task->state)) {
        buffer_printf(out, "%s stopped%s", is, task->state == 't' ? " by a debugger" : "");
    } else if (task->state == 'Z' || task->state == 'X') {
        buffer_printf(out, "%s ended, and %s not been collected", many ? "have" : "has", many ? "have" : "has");
    } else {
        bool is_timer = (task->syscall && strstr(task->syscall, "nanosleep")) ||
                        stack_has_frame(task->kernel_stack, 0, "*nanosleep*");
        buffer_printf(out, is_timer ? "sleep%s on a timer" : task_is_idle(task) ? "wait%s for work" : "sleep%s", s);
        put_call(out, task);
    }
}

void words_connection(Buffer *out, const RemoteConnection *remote) {
    buffer_printf(out, "%s, ", remote_connection_state(remote));
    words_count(out, remote->retransmits, "retransmission");
    if (remote->queued_bytes == 0)
        return;
    buffer_puts(out, ", ");
    measure_format(MEASURE_QUEUED_BYTES, (double)remote->queued_bytes, out);
    buffer_puts(out, " not acknowledged");
}

/* "waits for a mutex (0x4040a0) held by worker[12]" */
static void put_link(Buffer *out, const Task *task, const Task *holder) {
    EdgeKind kind = task->blocked_by.kind;
    const char *likely = task->blocked_by.certainty == CERTAINTY_MEASURED ? "" : "likely ";
    words_waits_for(out, task, false);
    put_object(out, task);
    if (kind == EDGE_CHILD || kind == EDGE_VFORK)
        buffer_printf(out, ", %s", likely);
    else if (cause_in(task->cause, TRAIT_STREAM))
        buffer_printf(out, " whose other end is %s", likely);
    else
        buffer_printf(out, " %sheld by ", likely);
    if (holder == task)
        buffer_puts(out, "itself");
    else
        words_task(out, holder);
}

static void put_chain(Buffer *out, const Explanation *explanation) {
    const TaskList *chain = &explanation->chain;
    size_t links = chain->count - !explanation->has_cycle;
    words_task(out, chain->items[0]);
    for (size_t i = 0; i < links; i++) {
        if (i == MAX_TOLD_LINKS - 1 && links > MAX_TOLD_LINKS) {
            buffer_printf(out, ", and so on through %zu more to ", links - i - 2);
            words_task(out, chain->items[i = links - 1]);
        }
        buffer_puts(out, i > 0 ? ", which " : " ");
        put_link(out, chain->items[i], chain->items[i + 1 < chain->count ? i + 1 : explanation->cycle_start]);
    }
}

/* A reason is kept in lower case, for the middle of a line. */
static void put_sentence(Buffer *out, const char *reason) {
    buffer_putc(out, ' ');
    size_t start = out->length;
    text_escape(out, reason);
    out->data[start] = (char)toupper(out->data[start]);
    buffer_putc(out, '.');
}

void words_explanation(Buffer *out, const Explanation *explanation) {
    const Task *last = explanation_last_task(explanation);
    if (explanation->is_deadlock)
        buffer_puts(out, explanation->certainty == CERTAINTY_MEASURED ? "Deadlock: " : "Likely deadlock: ");
    put_chain(out, explanation);
    if (!explanation->has_cycle) {
        buffer_puts(out, explanation->chain.count > 1 ? ", which " : " ");
        words_rest(out, last, false);
        put_object(out, last);
    }
    buffer_putc(out, '.');

    const Incident *incident = explanation->incident;
    if (explanation->has_cycle && !explanation->is_deadlock) {
        buffer_puts(out, " That is a cycle, but a timeout or another thread may break it.");
    } else if (explanation->remote) {
        buffer_puts(out, " The connection is ");
        words_connection(out, explanation->remote);
        buffer_putc(out, '.');
    } else if (incident && (incident->kind != INCIDENT_TRANSIENT || incident_tells_of_root(incident))) {
        buffer_putc(out, ' ');
        words_summary(out, incident);
    } else if (explanation->actor.process && !incident) {
        buffer_puts(out, " The debugger is ");
        words_task(out, explanation->actor.process);
        buffer_putc(out, '.');
    } else if (task_lacks(last, FIELD_BLOCKED_BY)) {
        put_sentence(out, task_missing(last, FIELD_BLOCKED_BY).reason);
    }
}

void words_explanation_next(Buffer *out, const Explanation *explanation) {
    const Task *last = explanation_last_task(explanation);
    if (explanation->is_deadlock && last->state == 'S')
        task_advise_on_deadlock(explanation->chain.items[0], explanation->certainty, out);
    else if (state_is_stopped(last->state))
        task_advise_resuming(last, out);
}
