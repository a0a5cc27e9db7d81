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
static void output_main(int fd) {
    AUTO(message_done) Message message = {0};
    const OutputKind *kind;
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

Output output_make(Spawner *spawner, const OutputKind *kind) {
    return (Output){.kind = kind, .spawner = spawner, .child.fd = -1};
}

static int output_start(Output *output) {
    int r = spawner_spawn(output->spawner, output->kind->name, output_main, output->kind->keep_stderr, &output->child);
    if (r < 0)
        return r;
    /* Without the privilege, the default size has to do. */
    setsockopt(output->child.fd, SOL_SOCKET, SO_SNDBUFFORCE, &(int){QUEUE_BYTES}, sizeof(int));
    return message_send(output->child.fd, &output->kind, sizeof(output->kind), NULL, 0, 0);
}

/* Reads what the process has said. Returns false once it is gone. */
static bool pipeline_listen(Output *output) {
    int result;
    ssize_t n;
    while ((n = recv(output->child.fd, &result, sizeof(result), MSG_DONTWAIT)) > 0) {
        bool begins = result < 0 && output->error == 0;
        output->error = result;
        if (begins && output->kind != &output_stderr)
            log_warning("the %s output fails: %s", output->kind->name, strerror(-result));
    }
    return n < 0 && errno == EAGAIN;
}

void output_send(Output *output, const Buffer *message) {
    if (output->child.fd >= 0 && !pipeline_listen(output))
        close_cleanup(&output->child.fd);
    if ((output->child.fd < 0 && output_start(output) < 0) ||
        message_send(output->child.fd, message->data, message->length, NULL, 0, 0) < 0)
        output->dropped++;
}

void output_close(Output *output, usec_t deadline_mono) {
    if (!output->kind || output->child.fd < 0)
        return;
    shutdown(output->child.fd, SHUT_WR);
    while (pipeline_listen(output)) {
        usec_t left_us = usec_between(clock_now(CLOCK_MONOTONIC), deadline_mono);
        if (poll(&(struct pollfd){output->child.fd, POLLIN, 0}, 1, (int)(left_us / MSEC)) <= 0)
            break;
    }
    close_cleanup(&output->child.fd);
}

void output_send_file(Output *output, const char *path, mode_t mode, const Buffer *content) {
    AUTO(buffer_done) Buffer message = {0};
    buffer_pack_string(&message, path);
    buffer_pack_u64(&message, mode);
    buffer_pack_bytes(&message, content->data, content->length);
    output_send(output, &message);
}

void output_send_line(Output *output, const char *format, ...) {
    AUTO(buffer_done) Buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&line, format, arguments);
    va_end(arguments);
    buffer_putc(&line, '\n');
    output_send(output, &line);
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

const OutputKind output_journal = {.name = "journal", .deliver = deliver_to_journal};
const OutputKind output_stderr = {.name = "stderr", .deliver = deliver_to_stderr, .keep_stderr = true};
const OutputKind output_kernel_log = {.name = "kmsg", .deliver = deliver_to_kernel_log};
const OutputKind output_metrics_file = {.name = "metrics", .deliver = deliver_to_file, .latest_only = true};
const OutputKind output_state_file = {.name = "state", .deliver = deliver_to_file, .latest_only = true};
