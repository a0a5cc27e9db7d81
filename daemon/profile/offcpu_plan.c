#include "profile/offcpu_plan.h"

#include "base/buffer.h"
#include "base/log.h"
#include "profile/targets.h"

int offcpu_find_processes(OffcpuPlan *plan) {
    bool by_process = plan->filter.who == OFFCPU_PIDS;
    for (size_t i = 0; i < plan->filter.id_count; i++) {
        pid_t id = plan->filter.ids[i];
        int r = target_process_of(id, by_process ? "process" : "thread", &plan->processes[i]);
        if (r < 0)
            return r;
        if (by_process && plan->processes[i] != id) {
            log_error("%d is a thread of process %d: trace it with -t", id, plan->processes[i]);
            return -ESRCH;
        }
    }
    return 0;
}

char *offcpu_describe_threads(const struct offcpu_filter *filter) {
    static const char *const words[] = {
        [OFFCPU_ALL] = "all threads",
        [OFFCPU_PIDS] = "PIDs",
        [OFFCPU_TIDS] = "TIDs",
        [OFFCPU_USER_THREADS] = "user threads",
        [OFFCPU_KERNEL_THREADS] = "kernel threads",
    };
    Buffer text = {0};
    buffer_puts(&text, words[filter->who]);
    FOREACH(id, filter->ids, filter->id_count)
        buffer_printf(&text, "%s %d", id == filter->ids ? "" : ",", *id);
    return buffer_take(&text);
}

static const char *describe_stacks(const struct offcpu_filter *filter) {
    if (filter->user_stacks && filter->kernel_stacks)
        return "user + kernel";
    return filter->user_stacks ? "user" : "kernel";
}

char *offcpu_header(const OffcpuPlan *plan, const char *threads) {
    Buffer text = {0};
    buffer_printf(&text, "Tracing off-CPU time (us) of %s by %s stack", threads, describe_stacks(&plan->filter));
    if (plan->duration_us == USEC_NEVER)
        buffer_puts(&text, "... Hit Ctrl-C to end.\n\n");
    else
        buffer_printf(&text, " for %.10g secs.\n\n", (double)plan->duration_us / SEC);
    return buffer_take(&text);
}
