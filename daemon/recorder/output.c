#include "recorder/output.h"

#include <fcntl.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "recorder/boot_watch.h"
#include "store/disk/final_kill.h"

#define QUEUE_BYTES (512 * 1024)

typedef struct OutputHeader {
    const OutputKind *kind;
} OutputHeader;

/* The process reports the result of a delivery only when it differs from the last, and never waits for the sampler to
 * read that. */
static void output_main(int fd) {
    if (getenv(BOOT_MARKERS_VARIABLE))
        final_kill_exempt_self();
    AUTO(channel_done) Channel channel = {.fd = fd};
    int last = 0;
    OutputHeader header;
    for (Cursor message; channel_receive(&channel, &message) >= 0 && cursor_copy(&message, &header, sizeof(header));) {
        if (header.kind->latest_only && channel_has_message(&channel))
            continue;
        int r = header.kind->deliver(&message);
        if (r != last)
            channel_post(&channel, &r, sizeof(r), NULL);
        last = r;
    }
}

Output output_make(Spawner *spawner, const OutputKind *kind) {
    WorkerOptions options = {
        .name = kind->name, .main = output_main, .keep_stderr = kind->keep_stderr, .queue_bytes = QUEUE_BYTES};
    return (Output){.kind = kind, .worker = worker_make(spawner, &options)};
}

/* This also notices a process that has ended, so that the next message starts a new one. */
static void read_results(Output *output) {
    int result;
    for (Cursor message;
         worker_poll(&output->worker, &message) > 0 && cursor_copy(&message, &result, sizeof(result));) {
        bool begins_to_fail = result < 0 && output->error == 0;
        output->error = result;
        /* The warning itself goes to stderr. */
        if (begins_to_fail && output->kind != &output_stderr)
            log_warning("the %s output fails: %s", output->kind->name, strerror(-result));
    }
}

void output_send(Output *output, const Buffer *message) {
    if (output->muted)
        return;
    read_results(output);
    if (worker_post(&output->worker, &(OutputHeader){output->kind}, sizeof(OutputHeader), message) < 0)
        output->dropped++;
}

void output_close(Output *output, usec_t deadline_mono) {
    if (!output->kind)
        return;
    worker_shut_down(&output->worker);
    while (worker_is_running(&output->worker)) {
        struct pollfd ready = worker_pollfd(&output->worker);
        usec_t left_us = usec_between(clock_now(CLOCK_MONOTONIC), deadline_mono);
        if (poll(&ready, 1, (int)(left_us / MSEC)) <= 0)
            break;
        read_results(output);
    }
    worker_detach(&output->worker);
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
