/* One thing in a pasted log that tells of a task or its stack. */
#pragma once

#include "model/task.h"

typedef enum FindingKind {
    FOUND_NOTHING,
    FOUND_HUNG,    /* the hung-task detector's "INFO: task ... blocked" */
    FOUND_LOCKUP,  /* a soft lockup */
    FOUND_TASK,    /* a line that heads one task's stack */
    FOUND_LABEL,   /* a line that names a task if frames follow at once */
    FOUND_OWNER,   /* "blocked on a mutex likely owned by" */
    FOUND_FOREIGN, /* the head of a warning, an oops or a CPU's backtrace */
    FOUND_TRACE,   /* "Call Trace:" */
    FOUND_FRAME,
    FOUND_CUT, /* "[...]" */
    FOUND_IRQ, /* the frames of an interrupt begin */
    FOUND_IRQ_END,
    FOUND_END,       /* what the kernel prints after a whole stack */
    FOUND_SYSCALL,   /* the number, on x86-64 */
    FOUND_WORKQUEUE, /* the name of a worker's queue */
    FOUND_MESSAGE,   /* a kernel message that tells of a stall */
    FOUND_PS_HEADER,
} FindingKind;

typedef enum FrameStyle {
    FRAME_SURE,
    FRAME_UNRELIABLE, /* marked "?": an address that merely lay on the stack */
    FRAME_CALLEE,     /* arm32 names each frame twice, first as a caller and then as this */
    FRAME_PC,         /* from a register dump */
    FRAME_BARE,       /* a name alone on its line */
} FrameStyle;

typedef struct TaskName {
    pid_t tid;
    char comm[64]; /* may be empty */
} TaskName;

typedef struct PasteFinding {
    FindingKind kind;
    TaskName task, owner;
    pid_t pid, ppid; /* 0 and -1 where the text has none */
    char state;
    uint64_t number; /* seconds waited or, in a row of ps, used; or the system call */
    FrameStyle style;
    char text[256]; /* the frame as /proc spells it, the workqueue or the message; a label's command line */
    char user[33], tty[16];
} PasteFinding;
