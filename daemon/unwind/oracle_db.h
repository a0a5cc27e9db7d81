/* The wait event of an Oracle session, from two fields of its row of x$ksuse in shared memory. */
#pragma once

#include "helper/pool.h"
#include "host/target_memory.h"

typedef struct OracleAddresses {
    uint64_t event, wait_time; /* of ksuseopc and ksusetim */
} OracleAddresses;

typedef struct OracleState {
    int error; /* -EFAULT if nothing is mapped at `bad_address` */
    uint64_t bad_address;
    int32_t event; /* 0 on a CPU */
} OracleState;

/* BLOCKS on the target's mmap_lock: probe helpers only. Returns false unless both fields are resident. */
bool oracle_peek(const TargetMemory *target, const OracleAddresses *addresses, int32_t *ret_event);

/* Never blocks. Sets `*ret` and then calls `done`, once, possibly before it returns. `tid` is any live thread. */
void oracle_fetch(Pool *probes, pid_t pid, pid_t tid, const OracleAddresses *addresses, OracleState *ret,
                  void (*done)(void *userdata), void *userdata);
