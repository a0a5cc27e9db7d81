/* What engine.c asks of each engine. */
#pragma once

#include "host/kernel_symbols.h"
#include "scan/collector.h"
#include "scan/stall_hints.h"

typedef struct Backend Backend;

/* One scan, from its start until `finish` is called. */
typedef struct ScanRun {
    ScanOptions options;
    HintsState hints;
    Collector *collector;
    unsigned unexamined;
    void (*finish)(struct ScanRun *run);
} ScanRun;

struct Backend {
    EngineKind kind;
    /* Never blocks. On success it fills the collector and calls run->finish() once, by the deadline. */
    int (*scan)(Backend *backend, ScanRun *run);
    void (*free)(Backend *backend);
};

/* BLOCKS on the disk. On failure it sets *ret_why. */
int bpf_engine_new(Pool *probes, KernelSymbols *symbols, Backend **ret, char **ret_why);
int proc_engine_new(Pool *probes, Backend **ret);
