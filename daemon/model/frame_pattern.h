/* Matches kernel frames against lists of patterns, whatever the compiler, the architecture and the kernel's age did to
 * the spelling. Pure. */
#pragma once

#include "model/stack.h"

/* A frame without its offset, leading underscores and compiler suffixes, and with every system call wrapper spelled
 * "sys_NAME": "__x64_sys_sync.cold+0x1/0x2 [m]" is the function "sys_sync" in the module "[m]". */
typedef struct FrameName {
    char function[96];
    char module[64]; /* with its brackets; empty if built in */
    size_t function_length, module_length;
} FrameName;

FrameName frame_name(const char *frame);

/* `patterns` is a list with single spaces between. Each is a function or a "[module]", in which * stands for any text.
 */
bool frame_matches(const FrameName *name, const char *patterns);
/* Whether a frame from position `first` outwards matches. The stack may be NULL. */
bool stack_has_frame(const Stack *stack, size_t first, const char *patterns);
/* The same for the innermost frame alone. */
bool stack_starts_in(const Stack *stack, const char *patterns);

/* Many numbered lists, indexed by their patterns' first characters. The lists must outlive the index. */
typedef struct PatternIndex {
    struct PatternBucket {
        struct IndexedPattern *items;
        size_t count;
    } buckets[128];
} PatternIndex;

/* Add the lists in the order of their numbers. */
void pattern_index_add(PatternIndex *index, const char *patterns, size_t number);
/* The lowest number, from `first` on, of a list that matches; SIZE_MAX if there is none. */
size_t pattern_index_find(const PatternIndex *index, const FrameName *name, size_t first);
