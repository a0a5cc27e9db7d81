#include "helper/channel.h"

#include <sys/socket.h>

/* A message goes in datagrams of this size, and ends with a shorter one. Each starts with a byte of padding, since an
 * empty datagram would read as the end of the channel. */
#define FRAGMENT_BYTES ((size_t)32 * 1024)

void link_done(Link *link) {
    close_cleanup(&link->fd);
    buffer_done(&link->out);
    buffer_done(&link->in);
    *link = (Link){.fd = -1};
}

void buffer_recycle(Buffer *buffer) {
    if (buffer->capacity > 2 * FRAGMENT_BYTES)
        buffer_done(buffer);
    buffer_truncate(buffer, 0);
}

int link_send(Link *link) {
    for (size_t size = FRAGMENT_BYTES; link->out.length > 0 && size == FRAGMENT_BYTES; link->sent += size) {
        size = MIN(link->out.length - link->sent, FRAGMENT_BYTES);
        struct iovec parts[] = {{"", 1}, {link->out.data + link->sent, size}};
        if (TEMP_FAILURE_RETRY(sendmsg(link->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL)) <
            0)
            return -errno;
    }
    link->sent = 0;
    buffer_recycle(&link->out);
    return 0;
}

int link_receive(Link *link) {
    if (TAKE_VALUE(link->in_whole, false))
        buffer_recycle(&link->in);
    while (!link->in_whole) {
        char padding;
        struct iovec parts[] = {{&padding, 1}, {buffer_reserve(&link->in, FRAGMENT_BYTES), FRAGMENT_BYTES}};
        ssize_t n = TEMP_FAILURE_RETRY(recvmsg(link->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0));
        if (n <= 0)
            return n < 0 ? -errno : -EPIPE;
        buffer_commit(&link->in, n - 1);
        link->in_whole = (size_t)n - 1 < FRAGMENT_BYTES;
    }
    return 0;
}
