/* Starts helper processes. The spawner is a small fork of kstacks, made at its start, that forks again on request. So a
 * helper needs no disk to start, and the caller never waits for fork(). */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"

typedef struct Spawner Spawner;

/* Runs in the new process, which ends when it returns. `fd` is its end of a blocking SOCK_SEQPACKET pair. It has no
 * other descriptor but an ended pipe as 0, 1 and 2 (see `keep_stderr`), sees memory as it was at spawner_new(), and
 * ignores SIGPIPE and the signals that a terminal or a service manager sends to the whole group (INT, TERM, HUP). It is
 * killed when the caller dies. */
typedef void (*ChildMain)(int fd);

typedef struct Child {
    int fd;      /* non-blocking; it reads end-of-file once the process is really gone, or if it could not be started */
    uint64_t id; /* for spawner_kill() */
} Child;

/* Call before anything large is allocated. From here on, neither the caller nor a helper dumps core. With `lock_memory`
 * helpers lock the pages that they touch. */
int spawner_new(bool lock_memory, Spawner **ret);
/* Replaces a spawner that has died. The new one has another pid and descriptor, and its helpers see memory as it is
 * now. BLOCKS on fork(). */
int spawner_revive(Spawner *spawner);
/* Kills every helper, without waiting for any that is stuck. */
void spawner_free(Spawner *spawner);
DEFINE_CLEANUP(Spawner *, spawner_free)

/* These never block. `name` is the helper's name in ps, after "kstacks-". */
int spawner_spawn(Spawner *spawner, const char *name, ChildMain main, bool keep_stderr, Child *ret);
void spawner_kill(Spawner *spawner, uint64_t id);
/* Every helper's parent. The tasks of kstacks are the caller, this process, and its children. */
pid_t spawner_pid(const Spawner *spawner);
/* Reads end-of-file if the spawner dies. */
int spawner_fd(const Spawner *spawner);
