/* What the arguments of futex() say. Pure. */
#pragma once

#include <linux/futex.h>
#include <stdbool.h>
#include <stdint.h>

#define LOCK_PI2 13
/* The word of a glibc mutex that others wait for. */
#define LOCKED_WITH_WAITERS 2

static inline bool futex_is_pi(const uint64_t *args) {
    int command = (int)args[1] & FUTEX_CMD_MASK;
    return command == FUTEX_LOCK_PI || command == LOCK_PI2;
}

static inline bool futex_is_plain_wait(const uint64_t *args) {
    int command = (int)args[1] & FUTEX_CMD_MASK;
    return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
}

static inline bool futex_is_private(const uint64_t *args) {
    return args[1] & FUTEX_PRIVATE_FLAG;
}

static inline bool futex_may_be_mutex(const uint64_t *args) {
    uint32_t value = args[2];
    return futex_is_pi(args) || (futex_is_plain_wait(args) &&
                                 (value == LOCKED_WITH_WAITERS || (value & FUTEX_WAITERS && !futex_is_private(args))));
}
