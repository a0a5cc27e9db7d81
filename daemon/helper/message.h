/* Datagrams with descriptors, over the SOCK_SEQPACKET pairs that join kstacks' processes. They BLOCK on the peer unless
 * `flags` has MSG_DONTWAIT. */
#pragma once

#include <sys/socket.h>

#include "base/buffer.h"

#define MESSAGE_MAX ((size_t)160 * 1024)
#define MESSAGE_MAX_FDS 16

typedef struct Message {
    Buffer bytes;
    int fds[MESSAGE_MAX_FDS]; /* owned: keep one with TAKE_FD() */
    size_t fd_count;
} Message;

/* Returns 0 or a negative errno, and never raises SIGPIPE. A message must not be empty. */
int message_send(int fd, const void *data, size_t size, const int *fds, size_t fd_count, int flags);
/* Replaces the content of `message`. Returns 1, 0 once the peer is gone, or a negative errno. */
int message_receive(int fd, Message *message, int flags);
/* Closes the descriptors, and keeps the memory for the next message. */
void message_clear(Message *message);
void message_done(Message *message);
#define message_done_cleanup message_done
