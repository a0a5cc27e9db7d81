#include "helper/pool_helper.h"

int job_reply(Job *job, const Buffer *part, const int *fds, size_t fd_count) {
    AUTO(buffer_done) Buffer reply = {0};
    buffer_append(&reply, &(ReplyHeader){.type = REPLY_PART}, sizeof(ReplyHeader));
    if (part)
        buffer_append(&reply, part->data, part->length);
    return message_send(job->channel, reply.data, reply.length, fds, fd_count, 0);
}

void pool_helper_main(int fd) {
    AUTO(message_done) Message message = {0};
    while (message_receive(fd, &message, 0) > 0) {
        Job job = {CURSOR(message.bytes.data, message.bytes.length), message.fds, message.fd_count, fd};
        OrderHeader order;
        if (!cursor_copy(&job.request, &order, sizeof(order)))
            return;

        ReplyHeader reply = {REPLY_HELLO, 0};
        if (order.kind)
            reply = (ReplyHeader){REPLY_DONE, order.kind->run(&job)};
        else
            reply.value = getpid();
        message_clear(&message);
        if (message_send(fd, &reply, sizeof(reply), NULL, 0, 0) < 0 || (order.setup && order.setup() < 0))
            return;
    }
}
