/* Collects the frames of one pasted stack, and judges how far it can be trusted. Pure. */
#pragma once

#include "paste/paste_scan.h"

#define TRACE_MAX_FRAMES 256

/* `Trace trace = {0}` is empty and ready. */
typedef struct Trace {
    Strings sure, all; /* without and with the unreliable frames */
    unsigned bare;     /* names that stood alone on their lines */
    bool cut;          /* frames are known to be left out */
    bool closed;       /* the kernel's own mark of the end was seen */
} Trace;

void trace_add(Trace *trace, const char *frame, FrameStyle style);
void trace_done(Trace *trace);

/* Whether a reliable `frame` cannot belong to this stack, and so begins the next. */
bool trace_ends_before(const Trace *trace, const char *frame);
/* 1 if the scheduler's frames come first, -1 if they come last, as in a log that is newest first; else 0. */
int trace_direction(const Trace *trace);
/* Whether the kernel printed it about itself, as for a warning. */
bool trace_is_dump(const Trace *trace);

typedef enum TraceQuality {
    TRACE_WHOLE,
    TRACE_ABSENT,
    TRACE_CUT,
    TRACE_UNRELIABLE,
    TRACE_QUALITY_COUNT,
} TraceQuality;

/* Sets the task's kernel stack and system call, and marks what is wrong with the stack. */
TraceQuality trace_apply(const Trace *trace, Task *task);
