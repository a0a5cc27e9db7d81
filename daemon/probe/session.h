/* What every command that looks at tasks sets up first. */
#pragma once

#include "scan/engine.h"

typedef struct Session {
    sd_event *event;
    Spawner *spawner;
    Pool *probes;
    KernelSymbols *symbols;
    Engine *engine;
    char *why_not_bpf; /* set if `auto` fell back to /proc */
} Session;

/* Call it before anything large is allocated. Logs its error, and once why `auto` did not get BPF. */
int session_open(Session *session, EngineKind engine, bool lock_memory);
/* To free users of the probes (Details, Unwinder): pool_cancel(), free them, then this. */
void session_close(Session *session);
#define session_close_cleanup session_close

/* Runs the event loop for one scan, and sets each task's cause. The caller frees it with sample_done(). Logs its error.
 */
int session_scan(Session *session, const ScanOptions *options, Sample *ret);

/* Whether this process has CAP_SYS_ADMIN. */
bool may_read_kernel_stacks(void);
