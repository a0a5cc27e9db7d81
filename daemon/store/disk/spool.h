/* Keeps entries while the log disk will not take them, across restarts too. Everything here BLOCKS on the spool's
 * filesystem: it runs in the spooler process.
 *
 * Each lane has small files of its own, so that the least valuable entries can be dropped on a full filesystem, where
 * nothing could be rewritten. Reading merges the lanes in the order of arrival. */
#pragma once

#include "store/disk/log_entry.h"

#define SPOOL_MAX_BYTES ((uint64_t)32 * 1024 * 1024)

typedef struct Spool Spool;

/* Creates the folder if needed, and opens it. Returns a descriptor, -EPERM if it is another user's, or another negative
 * errno. */
int spool_open_folder(const char *path);
/* Whether an earlier run left entries or losses there. It may say yes for what turns out to be nothing. */
bool spool_has_leftovers(const char *path);

/* Returns 0, an error of folder_lock(), or another negative errno. */
int spool_open(const char *path, uint64_t max_bytes, Spool **ret);
void spool_free(Spool *spool);
DEFINE_CLEANUP(Spool *, spool_free)
/* False once the folder has been deleted or replaced. */
bool spool_in_place(const Spool *spool);

/* Stores the entries of `batch` in order, until one fails. With `may_drop` a full spool gives up entries by lane and
 * counts them as lost, and does not fail. `*ret_taken` is how many were dealt with. Returns 0 or a negative errno. */
int spool_put(Spool *spool, Cursor batch, bool may_drop, size_t *ret_taken);
/* Appends the oldest entries to `batch`, and keeps them. Returns the position for spool_release(). */
uint64_t spool_peek(Spool *spool, Buffer *batch);
void spool_release(Spool *spool, uint64_t position);
uint64_t spool_bytes(const Spool *spool);

/* Losses stay in the spool until they can be reported. */
const Losses *spool_losses(const Spool *spool);
void spool_set_losses(Spool *spool, const Losses *losses);
