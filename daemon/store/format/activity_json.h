/* A sample's load, and the body of an `activity` record, both ways. Pure. */
#pragma once

#include "model/activity.h"
#include "store/format/trace_json.h"

void put_host_load(json_t *object, const HostLoad *load);
HostLoad decode_host_load(const json_t *object);

/* Its name, owner and process id. */
json_t *encode_program(const Task *program);
void put_activity(json_t *object, const Activity *activity);
Activity decode_activity(const json_t *object, TaskDecoder decode_task, void *context);
