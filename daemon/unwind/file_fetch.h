/* Gets the unwinder's helper the files that it asks for, except those that have hurt it or lie on a stalled filesystem.
 * Nothing here blocks. */
#pragma once

#include "unwind/code_files.h"

typedef struct FileFetcher FileFetcher;

/* `refusal` says why the file will not come. If it is NULL, the file waits in the mailbox. */
typedef void (*FileFetchDone)(const FileKey *key, const char *refusal, void *userdata);

NEVER_NULL FileFetcher *file_fetcher_new(Pool *probes);
/* Cancel the probes first. */
void file_fetcher_free(FileFetcher *fetcher);

/* The end that the helper reads, or a negative errno. */
int file_fetcher_mailbox(FileFetcher *fetcher);
/* `copy_fd` must stay open until `done`, which is called once, possibly before this returns. */
void file_fetch(FileFetcher *fetcher, const FileWant *want, pid_t tid, int copy_fd, FileFetchDone done, void *userdata);

/* The helper died or hung while it read this file. */
void file_fetcher_ban(FileFetcher *fetcher, const FileKey *key, bool crashed);
void file_fetcher_avoid(FileFetcher *fetcher, const Resource *resource);
