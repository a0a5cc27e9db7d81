#include "diagnose/resolve_limits.h"

#include "model/frame_pattern.h"

/* The most that a cgroup may have to save up for, while nothing passes. */
#define LARGEST_BYTES (32.0 * 1024 * 1024)
#define LARGEST_REQUESTS 64
#define NEARLY_FULL 0.9
#define MAX_ANCESTORS 8

static const struct IoLimit {
    Measure limit, counter;
    bool writes;
    double slack;
} io_limits[] = {
    {MEASURE_WBPS, MEASURE_WRITTEN_BYTES, true, LARGEST_BYTES},
    {MEASURE_WIOPS, MEASURE_WRITES, true, LARGEST_REQUESTS},
    {MEASURE_RBPS, MEASURE_READ_BYTES, false, LARGEST_BYTES},
    {MEASURE_RIOPS, MEASURE_READS, false, LARGEST_REQUESTS},
};

static bool is_within(const char *cgroup, const char *ancestor) {
    const char *rest = cgroup ? startswith(cgroup, ancestor) : NULL;
    return rest && (!*rest || *rest == '/' || streq(ancestor, "/"));
}

bool task_is_under_limit(const Task *task, const Node *cgroup) {
    const char *own = cgroup->condition == CONDITION_IO_LIMIT    ? task->io_cgroup
                      : cgroup->condition == CONDITION_CPU_LIMIT ? task->cpu_limit
                                                                 : task->memory_cgroup;
    return is_within(own ?: task->cgroup, cgroup->name);
}

static bool has_work(const Origin *origin, const Dependency *cgroup, bool writes) {
    if (writes && measurements_get(&cgroup->values, MEASURE_WRITEBACK_BYTES) > 0)
        return true;
    FOREACH(item, origin->company.items, origin->company.count) {
        const Task *task = *item;
        if (is_within(task->io_cgroup ?: task->cgroup, cgroup->name) && cause_is_storage(task->cause) &&
            (writes ? task->cause != CAUSE_PAGE_IO : !task_awaits_heap(task)))
            return true;
    }
    return false;
}

/* A cgroup's own counters do not tell, as some kernels count a request before it is throttled. But a device that gets
 * much less than the limit allows is held back by something else. */
static bool device_gets_about(const Resolution *resolution, const struct IoLimit *kind, double limit) {
    const Node *node = &resolution->thing->node;
    const Reading device = {.values = node->readings};
    double passed = reading_gain(&device, kind->counter), span_us = reading_value(&device, MEASURE_SPAN_US);
    if (node->condition == CONDITION_SATURATED)
        return limit * span_us / SEC <= 2 * passed;
    double still_us = reading_value(&device, MEASURE_STILL_US);
    if (still_us >= reading_value(&device, MEASURE_WATCHED_US))
        still_us = (double)resolution->origin->waited_us;
    return limit * MAX(span_us, still_us) / SEC <= 4 * passed + kind->slack;
}

static void link_io_limit(Resolution *resolution, const Dependency *found, const struct IoLimit *kind, double limit) {
    Thing *cgroup = resolution_link(resolution, CERTAINTY_MEASURED, NODE_CGROUP, found->name);
    if (!cgroup)
        return;
    cgroup->node.condition = CONDITION_IO_LIMIT;
    cgroup->node.detail = xstrdup(found->detail);
    cgroup->weight = kind->slack / limit;
    static const Measure kept[] = {MEASURE_MAJOR, MEASURE_MINOR, MEASURE_VERSION};
    FOREACH(measure, kept, ELEMENTS(kept))
        if (measurements_have(&found->values, *measure))
            measurements_set(&cgroup->node.readings, *measure, measurements_get(&found->values, *measure));
    measurements_set(&cgroup->node.readings, kind->limit, limit);
    double backlog = measurements_get(&found->values, MEASURE_WRITEBACK_BYTES);
    if (kind->writes && backlog > 0)
        measurements_set(&cgroup->node.readings, MEASURE_WRITEBACK_BYTES, backlog);
}

/* Of a limit on bytes and one on requests, the one that the device comes nearer to. */
static double use_of_limit(const Resolution *resolution, const struct IoLimit *kind, double limit) {
    const Reading device = {.values = resolution->thing->node.readings};
    return (reading_gain(&device, kind->counter) + kind->slack / LARGEST_REQUESTS) / limit;
}

void resolve_io_limits(Resolution *resolution) {
    /* What is throttled has not reached the device, so no limit explains requests that lie there. */
    if (node_severity(&resolution->thing->node) >= SEVERITY_STALLED)
        return;
    const Reading *limits = resolution_ask(resolution, READING_IO_LIMITS, resolution->thing->subject);
    for (size_t i = 0; limits && i < limits->dependency_count; i++) {
        const Dependency *cgroup = &limits->dependencies[i];
        const struct IoLimit *tightest = NULL;
        double most_use = 0;
        FOREACH(kind, io_limits, ELEMENTS(io_limits)) {
            double limit = measurements_get(&cgroup->values, kind->limit);
            if (limit > 0 && use_of_limit(resolution, kind, limit) > most_use &&
                has_work(resolution->origin, cgroup, kind->writes) && device_gets_about(resolution, kind, limit)) {
                most_use = use_of_limit(resolution, kind, limit);
                tightest = kind;
            }
        }
        if (tightest)
            link_io_limit(resolution, cgroup, tightest, measurements_get(&cgroup->values, tightest->limit));
    }
}

static bool is_nearly_at(const Reading *reading, Measure limit) {
    return reading_has(reading, limit) &&
           reading_value(reading, MEASURE_USED_BYTES) >= reading_value(reading, limit) * NEARLY_FULL;
}

/* A cgroup that streams through a large file is at its limit too, but never wants a page back. A program that faults
 * pages in has no such excuse, and under a tight limit the kernel soon forgets which ones it had. */
static bool thrashes(const Task *task, const Reading *reading, Measure events) {
    bool faults = stack_has_frame(task->kernel_stack, 0, "filemap_fault do_swap_page");
    return reading_gain(reading, events) > 0 &&
           reading_gain(reading, MEASURE_REFAULTS) > (faults ? 0 : reading_gain(reading, MEASURE_RECLAIMED) / 2);
}

static Condition condition_of_memory(const Task *task, const Reading *reading) {
    const Stack *stack = task->kernel_stack;
    if (is_nearly_at(reading, MEASURE_HIGH_BYTES) &&
        (stack_has_frame(stack, 0, "mem_cgroup_handle_over_high reclaim_high") ||
         thrashes(task, reading, MEASURE_HIGH_EVENTS)))
        return CONDITION_MEMORY_HIGH;
    if (is_nearly_at(reading, MEASURE_MAX_BYTES) &&
        (stack_has_frame(stack, 0, "mem_cgroup_oom* try_to_free_mem_cgroup_pages try_charge*") ||
         thrashes(task, reading, MEASURE_MAX_EVENTS)))
        return CONDITION_MEMORY_MAX;
    return CONDITION_NONE;
}

static void link_memory_limit(Resolution *resolution, const char *path) {
    const Reading *reading = resolution_ask(resolution, READING_MEMORY_LIMIT, path);
    if (!reading || !(is_nearly_at(reading, MEASURE_HIGH_BYTES) || is_nearly_at(reading, MEASURE_MAX_BYTES)))
        return;
    Thing *cgroup = resolution_link(resolution, CERTAINTY_MEASURED, NODE_CGROUP, path);
    if (!cgroup)
        return;
    cgroup->node.condition = condition_of_memory(resolution->task, reading);
    cgroup->node.detail = xstrdup(reading->label);
    cgroup->undecided = cgroup->node.condition == CONDITION_NONE && !reading_has(reading, MEASURE_SPAN_US);
    thing_take_values(cgroup, reading);
}

void resolve_memory(Resolution *resolution) {
    const Task *task = resolution->task;
    if (task->cause != CAUSE_MEMORY && task->cause != CAUSE_PAGE_IO)
        return;
    AUTO(free) char *path = xstrdup(task->memory_cgroup ?: task->cgroup);
    for (int i = 0; i < MAX_ANCESTORS && path && *path == '/' && path[1]; i++) {
        link_memory_limit(resolution, path);
        *strrchr(path, '/') = '\0';
    }
    Thing *memory =
        task->cause == CAUSE_MEMORY ? resolution_link(resolution, CERTAINTY_MEASURED, NODE_MEMORY, "memory") : NULL;
    if (memory)
        memory->stands_in = true;
}
