/* Tasks and incidents as JSON, in the public form or in that of a record. Pure. */
#pragma once

#include "model/incident.h"
#include "store/format/json.h"

/* The form of a record: stacks and command lines stand once in `shared`, and tasks refer to them by index. */
typedef struct Packer {
    json_t *shared, *index_by_hash;
    size_t text_limit; /* longer texts, command lines and stacks are cut */
    size_t expanded;   /* the sum of cmdline_size() */
} Packer;

/* With `packer` NULL these give the public form. */
json_t *encode_task(const Task *task, Packer *packer);
/* Only the number of its wait, and what the trace has added. */
json_t *encode_traced_part(const Task *task, Packer *packer);
json_t *encode_tasks(const TaskList *tasks, Packer *packer);
/* All but the key "tasks". */
json_t *encode_incident_head(const Incident *incident, Packer *packer);
json_t *encode_incident(const Incident *incident, Packer *packer);
json_t *encode_resource(const Resource *resource, Packer *packer);
/* These take only the packer's limit. */
json_t *encode_pod(const Pod *pod, const Packer *packer);
json_t *encode_path(const Path *path, const Packer *packer);
json_t *encode_actor(const Actor *actor, const Packer *packer);

/* About what the command line takes in memory. */
size_t cmdline_size(const Strings *cmdline);
