/* One reader for each kind of call that waits for another task. It gets a sleep with only the thread set, and leaves
 * the cause unknown if the call turns out to wait for something else. They run in a probe helper, and BLOCK on the exec
 * locks of other processes and on the sleeper's mmap_lock. */
#pragma once

#include "probe/sleep/holder_search.h"

typedef void (*SleepReader)(HolderSearch *search, const ThreadCall *call, Sleep *sleep);

/* sleep_file_lock.c */
void read_flock_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep);
void read_fcntl_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep);
void read_lease_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep);

/* sleep_futex.c */
void read_futex_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep);
void read_restarted_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep);

/* sleep_stream.c */
void read_input_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep);
void read_output_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep);
void read_splice_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep);
/* For a call that waits to read, or to write, with this descriptor. */
void follow_descriptor(HolderSearch *search, const ThreadCall *call, int fd, SleepNeed need, Sleep *sleep);

/* sleep_poll.c */
void read_poll_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep);
void read_select_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep);

/* sleep_socket.c: of a sleep whose need is set, on a descriptor that leads to "socket:[INODE]". */
void follow_socket(HolderSearch *search, const ThreadCall *call, uint64_t inode, Sleep *sleep);

/* sleep_child.c */
void read_child_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep);

/* sleep_ring.c: gives the cause async-io, with no need, only to a ring that adds to the host's iowait. */
void read_ring_sleep(HolderSearch *search, const ThreadCall *call, Sleep *sleep);
