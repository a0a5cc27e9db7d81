#include "store/disk/log_tail.h"

#include "base/text.h"

#define RECORD_START "{\"run\":\""
#define SEQ_START "\",\"seq\":"
#define TIME_START "\"time\":\""
#define HEAD_BYTES 256
#define BLOCK_BYTES 4096
#define MAX_DAMAGED_LINES 16

static int read_at(int fd, uint64_t offset, size_t size, Buffer *out) {
    buffer_truncate(out, 0);
    ssize_t n = TEMP_FAILURE_RETRY(pread(fd, buffer_reserve(out, size), size, (off_t)offset));
    if (n < 0)
        return -errno;
    buffer_commit(out, n);
    return 0;
}

/* Finds the offset after the last newline before `end`, or 0. */
static int find_line_start(int fd, uint64_t end, uint64_t *ret) {
    AUTO(buffer_done) Buffer block = {0};
    const char *newline = NULL;
    while (end > 0 && !newline) {
        size_t size = MIN(end, BLOCK_BYTES);
        end -= size;
        int r = read_at(fd, end, size, &block);
        if (r < 0)
            return r;
        newline = memrchr(block.data, '\n', block.length);
    }
    *ret = newline ? end + (newline - block.data) + 1 : 0;
    return 0;
}

static LogMark parse_mark(char *line) {
    line[strcspn(line, "\n")] = '\0';
    const char *rest = startswith(line, RECORD_START);
    if (!rest)
        return (LogMark){0};
    char *end;
    LogMark mark = {.known = true, .run = strtoul(rest, &end, 16)};
    if (!(rest = startswith(end, SEQ_START)))
        return (LogMark){0};
    mark.seq = strtoull(rest, &end, 10);

    char *time = strstr(end, TIME_START);
    if (!time)
        return (LogMark){0};
    time += strlen(TIME_START);
    time[strcspn(time, "\"")] = '\0';
    return parse_rfc3339(time, &mark.time) < 0 ? (LogMark){0} : mark;
}

static int read_mark(int fd, uint64_t offset, LogMark *ret) {
    AUTO(buffer_done) Buffer head = {0};
    int r = read_at(fd, offset, HEAD_BYTES, &head);
    if (r == 0)
        *ret = parse_mark(head.data);
    return r;
}

int log_tail_holds_records(int fd) {
    AUTO(buffer_done) Buffer head = {0};
    int r = read_at(fd, 0, strlen(RECORD_START), &head);
    return r < 0 ? r : startswith(RECORD_START, head.data) != NULL;
}

int log_tail_trim(int fd, uint64_t *size) {
    uint64_t whole;
    int r = find_line_start(fd, *size, &whole);
    if (r < 0)
        return r;
    if (whole < *size && ftruncate(fd, (off_t)whole) < 0)
        return -errno;
    *size = whole;
    return 0;
}

int log_tail_first_mark(int fd, LogMark *ret) {
    return read_mark(fd, 0, ret);
}

int log_tail_last_mark(int fd, uint64_t size, LogMark *ret) {
    LogMark mark = {0};
    uint64_t start = 0;
    int r = find_line_start(fd, size, &start);
    for (int lines = 0; r == 0 && start > 0 && !mark.known && lines < MAX_DAMAGED_LINES; lines++)
        if ((r = find_line_start(fd, start - 1, &start)) == 0)
            r = read_mark(fd, start, &mark);
    if (r == 0)
        *ret = mark;
    return r;
}

int log_tail_overlap(int fd, uint64_t size, const Buffer *text, size_t *ret) {
    AUTO(buffer_done) Buffer tail = {0};
    /* One byte more, to see whether a full match starts a line. */
    size_t window = MIN(size, text->length + 1);
    int r = read_at(fd, size - window, window, &tail);
    if (r < 0)
        return r;
    size_t at = 0;
    for (; at < tail.length; at++) {
        bool starts_line = at > 0 ? tail.data[at - 1] == '\n' : window <= text->length;
        if (starts_line && memcmp(tail.data + at, text->data, tail.length - at) == 0)
            break;
    }
    *ret = tail.length - at;
    return 0;
}
