/* What the trace of actors keeps of a call. Usable from BPF. */
#pragma once

#include <linux/types.h>

#include "host/path_parts.h"

#define ACTOR_NAME_BYTES 128
#define ACTOR_ARGUMENT_BYTES 512

enum actor_call {
    CALL_FREEZE,  /* by the kernel's form of the filesystem's device number */
    CALL_SUSPEND, /* by the FNV-1a hash of the map's uuid or name, or else by its number: as the caller named it */
    CALL_STOP,    /* by the process id */
};

struct actor_key {
    __u64 call, object;
};

struct actor_record {
    __u64 time_ns; /* on the monotonic clock */
    __s32 pid;
    __u32 argument_bytes, cgroup_bytes;
    char comm[16];
    char cgroup[PATH_PARTS_ROOM];
    char arguments[ACTOR_ARGUMENT_BYTES];
};
