#include "helper/message.h"

#include <string.h>

typedef union Control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int) * MESSAGE_MAX_FDS)];
} Control;

int message_send(int fd, const void *data, size_t size, const int *fds, size_t fd_count, int flags) {
    if (size > MESSAGE_MAX || fd_count > MESSAGE_MAX_FDS)
        return -EMSGSIZE;
    Control control = {.bytes = {0}};
    struct msghdr header = {.msg_iov = &(struct iovec){(void *)data, size}, .msg_iovlen = 1};
    if (fd_count > 0) {
        header.msg_control = &control;
        header.msg_controllen = CMSG_SPACE(sizeof(int) * fd_count);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(sizeof(int) * fd_count);
        memcpy(control.bytes + CMSG_LEN(0), fds, sizeof(int) * fd_count);
    }
    return TEMP_FAILURE_RETRY(sendmsg(fd, &header, flags | MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

int message_receive(int fd, Message *message, int flags) {
    message_clear(message);
    Control control;
    struct msghdr header = {
        .msg_iov = &(struct iovec){buffer_reserve(&message->bytes, MESSAGE_MAX), MESSAGE_MAX},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof(control),
    };
    ssize_t n = TEMP_FAILURE_RETRY(recvmsg(fd, &header, flags | MSG_CMSG_CLOEXEC));
    if (n < 0)
        return errno == ECONNRESET ? 0 : -errno;

    struct cmsghdr *rights = CMSG_FIRSTHDR(&header);
    if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
        message->fd_count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(message->fds, CMSG_DATA(rights), sizeof(int) * message->fd_count);
    }
    buffer_commit(&message->bytes, n);
    return header.msg_flags & (MSG_TRUNC | MSG_CTRUNC) ? -EMSGSIZE : n > 0;
}

void message_clear(Message *message) {
    FOREACH(fd, message->fds, message->fd_count)
        close_cleanup(fd);
    message->fd_count = 0;
    buffer_truncate(&message->bytes, 0);
}

void message_done(Message *message) {
    message_clear(message);
    buffer_done(&message->bytes);
}
