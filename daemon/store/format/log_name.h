/* The names of the files in a log directory. Pure.
 *
 *   kstacks.jsonl                                                    live
 *   kstacks-20260302T000001.250Z-20260302T214501.251Z.jsonl          rotated, and not yet compressed
 *   kstacks-20260302T000001.250Z-20260302T214501.251Z.jsonl.zst      rotated
 *
 * kstacks.log and incidents.jsonl follow the same scheme. Every record of a rotated file lies between the two times.
 * For a moment both rotated forms exist, each whole: read only one. */
#pragma once

#include "base/clock.h"

typedef enum LogKind {
    LOG_TEXT,      /* kstacks.log */
    LOG_RECORDS,   /* kstacks.jsonl */
    LOG_INCIDENTS, /* incidents.jsonl */
    LOG_KIND_COUNT,
} LogKind;

typedef struct LogName {
    LogKind kind;
    bool rotated, compressed;
    usec_t start, end; /* 0 and USEC_NEVER for a live file */
} LogName;

typedef struct LogNameText {
    char text[80];
} LogNameText;

/* Rounds the times outwards, to milliseconds. */
LogNameText log_name_format(const LogName *name);
/* Takes a name without its directory. Returns 0, or -EINVAL unless log_name_format() could have made it. */
int log_name_parse(const char *text, LogName *ret);
/* Oldest first, live files last, and the compressed form before the other. For qsort(). */
int log_name_compare(const void *a, const void *b);
