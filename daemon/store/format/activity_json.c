#include "store/format/activity_json.h"

#define MAX_PROGRAMS 256
#define MAX_LOAD 1e7

void put_host_load(json_t *object, const HostLoad *load) {
    if (load->has_load)
        json_put(object, "load", json_hundredths(load->load));
    if (!load->has_pressure)
        return;
    json_t *shares = json_object();
    for (Pressure pressure = 0; pressure < PRESSURE_COUNT; pressure++)
        json_put(shares, pressure_name(pressure), json_count(load->pressure[pressure]));
    json_put(object, "pressure", shares);
}

HostLoad decode_host_load(const json_t *object) {
    const json_t *average = json_object_get(object, "load"), *shares = json_object_get(object, "pressure");
    HostLoad load = {.has_pressure = json_is_object(shares), .load = json_number_value(average)};
    load.has_load = json_is_number(average) && load.load >= 0 && load.load <= MAX_LOAD;
    for (Pressure pressure = 0; pressure < PRESSURE_COUNT; pressure++)
        load.pressure[pressure] = MIN(json_get_count(shares, pressure_name(pressure)), 100);
    return load;
}

json_t *encode_program(const Task *program) {
    json_t *object = json_object();
    json_put(object, "comm", json_text(program->comm));
    json_put(object, "kernel_thread", json_flag(program->kernel_thread));
    json_put(object, "unit", json_text(program->unit));
    json_put(object, "pod", encode_pod(program->pod, NULL));
    json_put(object, "pid", json_count(MAX(program->pid, 0)));
    return object;
}

/* Further digits of an estimate would only cost space. */
static json_t *encode_estimate(usec_t span_us) {
    return json_count((span_us + 5 * MSEC) / (10 * MSEC) * (10 * MSEC));
}

void put_activity(json_t *object, const Activity *activity) {
    json_t *programs = json_array();
    FOREACH(use, activity->uses, activity->count) {
        json_t *program = encode_program(use->program);
        json_put(program, "running_us", encode_estimate(use->running_us));
        json_put(program, "cpu_wait_us", encode_estimate(use->queued_us));
        json_array_append_new(programs, program);
    }
    json_put(object, "start", json_time(activity->start));
    json_put(object, "end", json_time(activity->end));
    json_put(object, "programs", programs);
}

Activity decode_activity(const json_t *object, TaskDecoder decode_task, void *context) {
    Activity activity = {.start = json_get_time(object, "start"), .end = json_get_time(object, "end")};
    const json_t *programs = json_object_get(object, "programs");
    for (size_t i = 0; i < MIN(json_array_size(programs), MAX_PROGRAMS); i++) {
        const json_t *item = json_array_get(programs, i);
        Task *program = decode_task(context, item);
        if (program)
            *ARRAY_PUSH(activity.uses, activity.count) =
                (CpuUse){program, json_get_span(item, "running_us"), json_get_span(item, "cpu_wait_us")};
    }
    return activity;
}
