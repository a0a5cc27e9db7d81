/* What `kstacks stack` prints, in the format of quickstack and pstack-agg.py. Pure. */
#pragma once

#include "model/task.h"

typedef struct StackStyle {
    bool thread_names, base_names, single_line, grouped, kernel;
} StackStyle;

/* The threads of one process, in any order. The one-line form has no room to say what is missing, guessed or cut short,
 * so there that goes to `notes`, a line each. */
void present_thread_stacks(const TaskList *threads, const StackStyle *style, Buffer *out, Strings *notes);
