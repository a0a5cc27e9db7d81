/* What the readers of sleeps share during one job: the processes and their descriptors, each listed at most once, and
 * the choice of the thread that stands for a holder. Runs in a probe helper. */
#pragma once

#include "host/processes.h"
#include "host/sockets.h"
#include "host/target_memory.h"
#include "host/thread_call.h"
#include "model/sleep.h"

typedef struct OpenFile {
    uint64_t key;      /* first; a hash of "pipe:[7]", "socket:[8]", or the last part of a path */
    pid_t pid, reader; /* the process, and the id under which /proc shows its descriptors */
    int fd;
} OpenFile;

typedef struct OpenFiles {
    OpenFile *items;
    size_t count;
} OpenFiles;

/* Set the first group, which it borrows, and zero the rest. */
typedef struct HolderSearch {
    int root_fd;
    usec_t began_mono, deadline_mono;        /* the second is for the listing of descriptors */
    const ThreadSet *troubled;               /* the threads that are known to be held up */
    const ThreadSet *in_exec, *memory_stuck; /* main threads of processes that would hang a reader */

    bool has_processes, has_files;
    bool is_partial; /* some descriptors could not be listed */
    Processes processes;
    OpenFiles files; /* by key */
    struct RankedProcess *ranked;
    char *socket_namespace; /* that of `sockets` */
    Sockets sockets;
    int socket_error;
} HolderSearch;

void holder_search_done(HolderSearch *search);
#define holder_search_done_cleanup holder_search_done

/* Without those of kstacks. */
const Processes *holder_search_processes(HolderSearch *search);
/* The descriptors that lead to this target, or to a file of the same name. With NULL, all. They last for the search. */
OpenFiles holder_search_files(HolderSearch *search, const char *target);
/* Opens the caller's memory, unless that would hang. */
Missing holder_search_open_memory(const HolderSearch *search, const ThreadCall *call, TargetMemory *ret);

/* Makes a thread of one of these processes the sleep's holder: one that is held up, if any is. The kernel knows a file
 * by its process alone, so that is measured only if a single thread can be meant, or all are stopped. It sorts
 * `processes`. */
void holder_search_choose(HolderSearch *search, ThreadSet *processes, Sleep *sleep);
/* The reason for a sleep's holder to be missing once all descriptors have been looked at. */
Missing holder_search_failure(const HolderSearch *search);
