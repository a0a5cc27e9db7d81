/* A process that delivers messages to one destination, which may stall. The socket to it is the bounded queue. */
#pragma once

#include "base/clock.h"
#include "helper/message.h"
#include "helper/spawner.h"

typedef struct SinkKind {
    const char *name;
    /* In the sink's process: BLOCKS on the destination. Returns 0 or a negative errno. */
    int (*deliver)(Cursor *message);
    bool latest_only; /* a message makes those before it pointless */
    bool keep_stderr;
} SinkKind;

typedef struct Sink {
    const SinkKind *kind;
    Spawner *spawner;
    Child child;
    uint64_t dropped;
    int error; /* of the latest delivery that the process has told of */
} Sink;

/* The process starts with the first message. */
Sink sink_make(Spawner *spawner, const SinkKind *kind);
/* Never blocks: what does not fit in the queue is dropped and counted. Logs when deliveries begin to fail. */
void sink_send(Sink *sink, const Buffer *message);
/* BLOCKS until the queue is delivered, but not past the deadline. */
void sink_close(Sink *sink, usec_t deadline_mono);

/* Strings "FIELD=value". */
extern const SinkKind sink_journal;
/* A string each, with its priority prefix. */
extern const SinkKind sink_stderr, sink_kernel_log;
/* A path, a mode and the bytes that replace the file. */
extern const SinkKind sink_metrics_file, sink_state_file;
void sink_send_file(Sink *sink, const char *path, mode_t mode, const Buffer *content);
void sink_send_line(Sink *sink, const char *format, ...) PRINTF_LIKE(2, 3);
