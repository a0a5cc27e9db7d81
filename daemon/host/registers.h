/* The user registers of one frame, by their DWARF numbers, of which only some may be known. */
#pragma once

#include "base/cleanup.h"
#include "host/arch.h"

typedef struct Registers {
    uint64_t known; /* a bit for each */
    uint64_t values[ARCH_REGISTER_COUNT];
} Registers;

static inline bool register_is_known(const Registers *registers, unsigned number) {
    return number < ARCH_REGISTER_COUNT && (registers->known >> number & 1);
}

static inline void register_set(Registers *registers, unsigned number, uint64_t value) {
    registers->values[number] = value;
    registers->known |= UINT64_C(1) << number;
}
