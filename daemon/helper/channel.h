/* One end of the channel between the sampler and a helper of the log pipeline: messages of any size, one at a time in
 * each direction. These BLOCK on the peer if the descriptor does, and otherwise return -EAGAIN, to be called again. */
#pragma once

#include "base/buffer.h"

typedef struct Link {
    int fd;
    Buffer out, in;
    size_t sent;
    bool in_whole;
} Link;

/* Closes the descriptor and forgets both messages. */
void link_done(Link *link);
/* Sends `out`, and empties it when all is gone. Returns 0 or a negative errno. */
int link_send(Link *link);
/* Returns 0 with a message in `in`, -EPIPE once the peer is gone, or another negative errno. */
int link_receive(Link *link);
/* Empties a buffer, and gives its memory back if that is much. */
void buffer_recycle(Buffer *buffer);
