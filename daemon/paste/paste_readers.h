/* The readers behind paste_scan(): each takes the text around one anchor, such as "+0x" or "INFO: task ". */
#pragma once

#include <ctype.h>

#include "paste/paste_finding.h"

#define DIGITS "0123456789"
#define HEX "0123456789abcdef"
/* No reader looks further than this from its anchor, so a long line costs time in proportion to its length. */
#define REACH 255

/* The text around one anchor. */
typedef struct Spot {
    const char *floor;     /* what lies before this was taken by an earlier finding */
    const char *anchor;    /* in the line */
    const char *after;     /* the anchor's end */
    char ahead[REACH + 1]; /* a copy of the text from `after` on, which sscanf() can take cheaply */
} Spot;

/* Fills in `found`, and returns where the scan goes on; or NULL if the anchor was no such thing. */
typedef const char *FindingReader(const Spot *spot, PasteFinding *found);

/* paste_headers.c */
FindingReader read_hung_task, read_lockup, read_task_line, read_old_task_line, read_crash_header, read_watchdog_header,
    read_proc_path;
/* paste_frames.c */
FindingReader read_frame, read_location, read_callee, read_crash_frame, read_decoded_frame, read_end_of_stack;

/* paste_scan_whole_line() is one of these. */
bool read_label_line(const char *text, PasteFinding *found);
bool read_bare_frame(const char *text, PasteFinding *found);

static inline bool is_symbol_char(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '.' || c == '$';
}

static inline const char *skip_symbol(const char *text) {
    while (is_symbol_char(*text))
        text++;
    return text;
}

static inline const char *back_over(const char *floor, const char *end, const char *characters) {
    while (end > floor && strchr(characters, end[-1]))
        end--;
    return end;
}

static inline const char *symbol_before(const char *floor, const char *end) {
    const char *start = end;
    while (start > floor && is_symbol_char(start[-1]))
        start--;
    return start;
}

static inline void copy_span(char *destination, size_t size, const char *start, const char *end) {
    string_copy(destination, MIN(size, (size_t)(end - start) + 1), start);
}

static inline pid_t pid_at(const char *text) {
    long value = strtol(text, NULL, 10);
    return value > 0 && value <= INT32_MAX ? (pid_t)value : 0;
}
