/* Reads tasks and their stacks out of pasted text, as a stream: kernel logs, /proc/PID/stack, crash(8) and the logs of
 * kstacks.sh. docs/explain.md lists the forms and the limits. Pure. */
#pragma once

#include "model/task.h"

#define PASTE_MAX_TASKS 50000

typedef struct Paste Paste;

typedef struct PasteResult {
    TaskList tasks;   /* classified, in the order of the text; a task that recurs with the same stack is here once */
    TaskList owners;  /* lock owners that the text names and does not show */
    unsigned omitted; /* beyond PASTE_MAX_TASKS */
    Strings notes;    /* what is wrong with the stacks, and kernel messages that tell of a stall */
} PasteResult;

NEVER_NULL Paste *paste_new(void);
void paste_free(Paste *paste);
DEFINE_CLEANUP(Paste *, paste_free)

/* The pieces may be cut anywhere. */
void paste_feed(Paste *paste, const void *data, size_t size);
/* Ends one file; another may follow. Returns NULL, or why the result is not to be trusted. */
const char *paste_end_input(Paste *paste);
/* Call it once, after the last paste_end_input(). */
PasteResult paste_take_result(Paste *paste);

void paste_result_done(PasteResult *result);
#define paste_result_done_cleanup paste_result_done
