/* What a thread that sleeps in S turns out to wait for. Its state and its stack do not tell, so a probe finds it. Pure.
 */
#pragma once

#include "model/thread_set.h"

/* How sure it is that the sleeper would have something to do. */
typedef enum SleepNeed {
    NEED_NOTHING, /* it waits for work, or for a child */
    NEED_DATA,    /* it reads, which may be for a reply or only for news */
    NEED_TO_GO_ON,
} SleepNeed;

/* A TCP connection to another host. */
typedef struct RemoteConnection {
    uint8_t state; /* as the kernel numbers them; 0 if there is no such connection */
    unsigned retransmits;
    uint64_t queued_bytes;
} RemoteConnection;

/* "established", "syn-sent", as ss has it. */
const char *remote_connection_state(const RemoteConnection *remote);

/* In a list it owns its strings. */
typedef struct Sleep {
    ThreadId thread;   /* first, for compare_pids() */
    uint64_t switches; /* its voluntary ones: with more, it has woken since */
    bool retries;      /* unless it is known to wake all the time within its call */
    Cause cause;
    SleepNeed need;
    bool is_untimed;   /* of a reader: no timeout or alarm can end the sleep */
    bool polls;        /* it is how a program waits with a timeout */
    Resource resource; /* the path is that of the lock, the pipe or the peer, or the address of the futex */

    ThreadId holder;     /* or zeros */
    Certainty certainty; /* of the holder; for I/O, that the requests are this thread's and are what they seem */
    bool holder_is_stopped;
    uint64_t holder_switches;
    Missing no_holder;
    RemoteConnection remote;
} Sleep;

typedef struct Sleeps {
    Sleep *items;
    size_t count;
} Sleeps;

/* Adds a copy. */
void sleeps_add(Sleeps *sleeps, const Sleep *sleep);
void sleeps_sort(Sleeps *sleeps);
/* Needs them sorted. */
const Sleep *sleeps_find(const Sleeps *sleeps, pid_t tid);
void sleeps_done(Sleeps *sleeps);
#define sleeps_done_cleanup sleeps_done
void sleep_done(Sleep *sleep);
#define sleep_done_cleanup sleep_done

/* For the way from a helper. Unpacking adds all that the cursor has. */
void sleep_pack(const Sleep *sleep, Buffer *out);
void sleeps_unpack(Cursor *cursor, Sleeps *sleeps);
