/* Traces the rare calls that freeze a filesystem, suspend a map or stop a process, as the kernel keeps no note of who
 * made them. The sampler only holds the trace; a probe helper reads it. Every function takes NULL for no trace. */
#pragma once

#include "helper/pool.h"
#include "probe/actor_record.h"

typedef struct ActorTrace ActorTrace;

/* Runs the event loop until the trace is in place, but not past the deadline. Logs why it returns NULL. */
ActorTrace *actor_trace_start(Pool *probes, usec_t deadline_mono);
/* Takes in device-mapper if that has been loaded since. Never blocks. */
void actor_trace_refresh(ActorTrace *trace);
/* After the pool has been cancelled. */
void actor_trace_free(ActorTrace *trace);

/* The descriptor for actor_trace_look_up(), or NULL. */
const int *actor_trace_map(const ActorTrace *trace);
/* Returns whether the call is known. */
bool actor_trace_look_up(int map_fd, enum actor_call call, uint64_t object, struct actor_record *ret);
