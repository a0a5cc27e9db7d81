/* What `kstacks offcpu` prints: the formats of bcc's offcputime, and a flame graph. Pure. */
#pragma once

#include "model/task.h"

typedef enum OffcpuFormat {
    OFFCPU_TEXT,
    OFFCPU_FOLDED,
    OFFCPU_SVG,
} OffcpuFormat;

typedef struct OffcpuStyle {
    OffcpuFormat format;
    bool kernel_stacks, user_stacks, delimited, offsets;
    const char *title; /* of the flame graph */
} OffcpuStyle;

/* One thread's time in one pair of stacks. A stack that was wanted and is NULL was missed. */
typedef struct OffcpuRow {
    pid_t tid;
    char comm[64];
    Stack *kernel;
    UserStack *user;
    uint64_t span_ns;
} OffcpuRow;

typedef struct OffcpuRows {
    OffcpuRow *items;
    size_t count;
} OffcpuRows;

/* Takes references of its own. */
void offcpu_rows_add(OffcpuRows *rows, pid_t tid, const char *comm, Stack *kernel, UserStack *user, uint64_t span_ns);
void offcpu_rows_done(OffcpuRows *rows);
#define offcpu_rows_done_cleanup offcpu_rows_done

/* Rows of one thread that read alike are added up, and the longest comes last. */
void present_offcpu(const OffcpuRows *rows, const OffcpuStyle *style, Buffer *out);
