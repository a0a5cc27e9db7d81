/* What the two ends of a log file say about the writer that had it last. These BLOCK on the file's disk, and return 0
 * or a negative errno. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"

/* A record's place. All zero where there is none. */
typedef struct LogMark {
    bool known;
    uint32_t run;
    uint64_t seq;
    usec_t time;
} LogMark;

/* Whether the file starts as a file of records does, or with the zeros that a power cut can leave. Returns 1 or 0. */
int log_tail_holds_records(int fd);
/* Cuts off an unfinished last line, and updates `*size`. */
int log_tail_trim(int fd, uint64_t *size);
int log_tail_first_mark(int fd, LogMark *ret);
/* Looks past a few damaged or unfinished lines. */
int log_tail_last_mark(int fd, uint64_t size, LogMark *ret);
/* How many bytes of whole lines at the start of `text` the file already ends with. */
int log_tail_overlap(int fd, uint64_t size, const Buffer *text, size_t *ret);
