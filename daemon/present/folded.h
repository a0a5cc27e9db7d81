/* Counts stacks, and writes them as the folded text that flamegraph.pl reads: "app;main;read;vfs_read 150321". Pure.
 * flame_graph.h draws the same counts. */
#pragma once

#include "model/stack.h"

/* One stack, built from the root outwards. `FoldedPath path = {0}` is empty and ready. Names are raw bytes, and are
 * made safe here: ";" becomes ":", control characters are escaped, and no name can be taken for a count. */
typedef struct FoldedPath {
    Buffer text;
    unsigned depth;
    unsigned kernel_frames; /* how many of the last frames are the kernel's, for their colour */
} FoldedPath;

/* A process name, a state or any other label. NULL and "" give "[unknown]". */
void folded_path_add(FoldedPath *path, const char *name);
/* A whole stack, outermost frame first, with or without offsets. NULL adds nothing. */
void folded_path_add_user(FoldedPath *path, const UserStack *stack, bool offsets);
void folded_path_add_kernel(FoldedPath *path, const Stack *stack, bool offsets);
void folded_path_done(FoldedPath *path);
#define folded_path_done_cleanup folded_path_done

typedef struct Folded Folded;

NEVER_NULL Folded *folded_new(void);
void folded_free(Folded *folded);
DEFINE_CLEANUP(Folded *, folded_free)

/* Equal paths add up. Beyond FOLDED_MAX_STACKS different ones, new paths count as "[other stacks]". */
#define FOLDED_MAX_STACKS 500000
void folded_add(Folded *folded, const FoldedPath *path, uint64_t weight);
uint64_t folded_total(const Folded *folded);
/* One line a stack, the lightest first. */
void folded_write(const Folded *folded, Buffer *out);

typedef struct FoldedStack {
    const char *text; /* lasts as long as the counter */
    uint64_t weight;
    unsigned depth, kernel_frames;
} FoldedStack;

/* In no order. The caller frees the array. */
NEVER_NULL FoldedStack *folded_stacks(const Folded *folded, size_t *ret_count);
