/* A process that delivers messages to one destination, which may stall. The socket to it is the bounded queue. */
#pragma once

#include "helper/message.h"
#include "helper/worker.h"

typedef struct OutputKind {
    const char *name;
    /* In the output's process: BLOCKS on the destination. Returns 0 or a negative errno. */
    int (*deliver)(Cursor *message);
    bool latest_only; /* a message replaces those that are still queued */
    bool keep_stderr;
} OutputKind;

typedef struct Output {
    const OutputKind *kind;
    Worker worker;
    uint64_t dropped;
    int error;  /* of the latest delivery that the process has reported */
    bool muted; /* the destination may not be mounted, and messages are discarded */
} Output;

/* The process starts with the first message. */
Output output_make(Spawner *spawner, const OutputKind *kind);
/* Never blocks: what does not fit in the queue is dropped and counted. Logs when deliveries begin to fail. */
void output_send(Output *output, const Buffer *message);
/* BLOCKS until the queue is delivered, but not past the deadline. */
void output_close(Output *output, usec_t deadline_mono);

/* Strings "FIELD=value". */
extern const OutputKind output_journal;
/* A string each, with its priority prefix. */
extern const OutputKind output_stderr, output_kernel_log;
/* A path, a mode and the bytes that replace the file. */
extern const OutputKind output_metrics_file, output_state_file;
void output_send_file(Output *output, const char *path, mode_t mode, const Buffer *content);
void output_send_line(Output *output, const char *format, ...) PRINTF_LIKE(2, 3);
