#include "recorder/output.h"

#include <fcntl.h>
#include <poll.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#define QUEUE_BYTES (512 * 1024)

/* The first message names the kind. The process answers only when the result of a delivery differs from the last. */
static void sink_main(int fd) {
    AUTO(message_done) Message message = {0};
    const SinkKind *kind;
    if (message_receive(fd, &message, 0) <= 0 ||
        !cursor_copy(&CURSOR(message.bytes.data, message.bytes.length), &kind, sizeof(kind)))
        return;

    int last = 0;
    while (message_receive(fd, &message, 0) > 0) {
        if (kind->latest_only && recv(fd, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) > 0)
            continue;
        int r = kind->deliver(&CURSOR(message.bytes.data, message.bytes.length));
        if (r != last)
            message_send(fd, &r, sizeof(r), NULL, 0, MSG_DONTWAIT);
        last = r;
    }
}

Sink sink_make(Spawner *spawner, const SinkKind *kind) {
    return (Sink){.kind = kind, .spawner = spawner, .child.fd = -1};
}

static int sink_start(Sink *sink) {
    int r = spawner_spawn(sink->spawner, sink->kind->name, sink_main, sink->kind->keep_stderr, &sink->child);
    if (r < 0)
        return r;
    /* Without the privilege, the default size has to do. */
    setsockopt(sink->child.fd, SOL_SOCKET, SO_SNDBUFFORCE, &(int){QUEUE_BYTES}, sizeof(int));
    return message_send(sink->child.fd, &sink->kind, sizeof(sink->kind), NULL, 0, 0);
}

/* Reads what the process has said. Returns false once it is gone. */
static bool sink_listen(Sink *sink) {
    int result;
    ssize_t n;
    while ((n = recv(sink->child.fd, &result, sizeof(result), MSG_DONTWAIT)) > 0) {
        bool begins = result < 0 && sink->error == 0;
        sink->error = result;
        if (begins && sink->kind != &sink_stderr)
            log_warning("the %s output fails: %s", sink->kind->name, strerror(-result));
    }
    return n < 0 && errno == EAGAIN;
}

void sink_send(Sink *sink, const Buffer *message) {
    if (sink->child.fd >= 0 && !sink_listen(sink))
        close_cleanup(&sink->child.fd);
    if ((sink->child.fd < 0 && sink_start(sink) < 0) ||
        message_send(sink->child.fd, message->data, message->length, NULL, 0, 0) < 0)
        sink->dropped++;
}

void sink_close(Sink *sink, usec_t deadline_mono) {
    if (!sink->kind || sink->child.fd < 0)
        return;
    shutdown(sink->child.fd, SHUT_WR);
    while (sink_listen(sink)) {
        usec_t left_us = usec_between(clock_now(CLOCK_MONOTONIC), deadline_mono);
        if (poll(&(struct pollfd){sink->child.fd, POLLIN, 0}, 1, (int)(left_us / MSEC)) <= 0)
            break;
    }
    close_cleanup(&sink->child.fd);
}

void sink_send_file(Sink *sink, const char *path, mode_t mode, const Buffer *content) {
    AUTO(buffer_done) Buffer message = {0};
    buffer_pack_string(&message, path);
    buffer_pack_u64(&message, mode);
    buffer_pack_bytes(&message, content->data, content->length);
    sink_send(sink, &message);
}

void sink_send_line(Sink *sink, const char *format, ...) {
    AUTO(buffer_done) Buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&line, format, arguments);
    va_end(arguments);
    buffer_putc(&line, '\n');
    sink_send(sink, &line);
}

static int deliver_to_journal(Cursor *message) {
    AUTO(free) struct iovec *fields = NULL;
    size_t count = 0;
    for (const char *field; message->left > 0 && (field = cursor_string(message));)
        *ARRAY_PUSH(fields, count) = (struct iovec){(void *)field, strlen(field)};
    return sd_journal_sendv(fields, (int)count);
}

static int deliver_to_stderr(Cursor *message) {
    return write_all(STDERR_FILENO, message->data, message->left);
}

/* The kernel rate-limits each open file by itself, and the caller has a limit of its own. */
static int deliver_to_kernel_log(Cursor *message) {
    AUTO(close) int fd = open("/dev/kmsg", O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -errno : write_all(fd, message->data, message->left);
}

static int deliver_to_file(Cursor *message) {
    const char *path = cursor_string(message);
    mode_t mode = cursor_u64(message);
    size_t size;
    const void *content = cursor_bytes(message, &size);
    return message->failed ? -EBADMSG : replace_file(path, content, size, mode);
}

const SinkKind sink_journal = {.name = "journal", .deliver = deliver_to_journal};
const SinkKind sink_stderr = {.name = "stderr", .deliver = deliver_to_stderr, .keep_stderr = true};
const SinkKind sink_kernel_log = {.name = "kmsg", .deliver = deliver_to_kernel_log};
const SinkKind sink_metrics_file = {.name = "metrics", .deliver = deliver_to_file, .latest_only = true};
const SinkKind sink_state_file = {.name = "state", .deliver = deliver_to_file, .latest_only = true};
