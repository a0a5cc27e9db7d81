/* What saved_registers.bpf.c writes for each task. */
#pragma once

#include <linux/types.h>

#define SAVED_WORDS 33 /* enough for the general registers of every architecture in arch.h */

struct saved_registers {
    __u64 words[SAVED_WORDS];
};
