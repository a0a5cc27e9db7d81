/* The parts of a `trace` record that are no tasks, both ways. Pure. */
#pragma once

#include "model/trace_news.h"
#include "store/format/encode.h"

/* With `packer` NULL these give the public form, which has percentiles in place of the lengths. */
json_t *encode_wait_groups(const WaitGroups *groups, Packer *packer);
json_t *encode_slowdown(const Slowdown *slowdown, Packer *packer);

/* Returns a new task, or NULL. */
typedef Task *(*TaskDecoder)(void *context, const json_t *object);

WaitGroups decode_wait_groups(const json_t *array, TaskDecoder decode_task, void *context);
/* NULL if it is none. */
Slowdown *decode_slowdown(const json_t *object, TaskDecoder decode_task, void *context);
