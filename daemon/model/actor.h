/* Whoever brought a root into its state. The names of actions are public. Pure. */
#pragma once

#include "model/task.h"

typedef enum Action {
    ACTION_NONE,
    ACTION_FROZE,
    ACTION_SUSPENDED,
    ACTION_STOPPED,
    ACTION_FILLED,  /* wrote most to a pool */
    ACTION_FLOODED, /* did most of the I/O */
    ACTION_HOGGED,  /* used most of the CPU time */
    ACTION_COUNT,
} Action;

/* Those before it are single calls. */
#define FIRST_ACTION_BY_SHARE ACTION_FILLED

/* Zeroed, it is nobody. */
typedef struct Actor {
    Task *process; /* its id, name, command line and cgroup, as far as they are known; it may have ended since */
    Action action;
    Certainty certainty;
    usec_t time;    /* when it acted, or 0 */
    unsigned share; /* of its unit in the I/O or the CPU time, in percent, or 0 */
} Actor;

/* Makes a copy of the process. */
void actor_assign(Actor *actor, const Actor *source);
void actor_done(Actor *actor);
#define actor_done_cleanup actor_done

/* For the way from a helper. */
void actor_pack(const Actor *actor, Buffer *out);
Actor actor_unpack(Cursor *cursor);

const char *action_name(Action action);
/* ACTION_NONE for a name that this version does not know. */
Action action_from_name(const char *name);
/* "likely froze it", or "likely did about 94% of the recent I/O" */
void actor_describe_deed(const Actor *actor, Buffer *out);
