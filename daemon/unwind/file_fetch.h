/* Gets the unwinder's helper the files that it asks for, except those that have hurt it or lie on a stalled filesystem.
 * Nothing here blocks. */
#pragma once

#include "unwind/code_files.h"

typedef struct Supply Supply;

/* `refusal` says why the file will not come. If it is NULL, the file waits in the mailbox. */
typedef void (*SupplyDone)(const FileKey *key, const char *refusal, void *userdata);

NEVER_NULL Supply *supply_new(Pool *probes);
/* Cancel the probes first. */
void supply_free(Supply *supply);

/* The end that the helper reads, or a negative errno. */
int supply_mailbox(Supply *supply);
/* `snapshot_fd` must stay open until `done`, which is called once, possibly before this returns. */
void supply_fetch(Supply *supply, const FileWant *want, pid_t tid, int snapshot_fd, SupplyDone done, void *userdata);

/* The helper died or hung while it read this file. */
void supply_ban(Supply *supply, const FileKey *key, bool crashed);
void supply_avoid(Supply *supply, const Resource *resource);
