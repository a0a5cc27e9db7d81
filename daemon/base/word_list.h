/* Lists of words in one string, which keep tables short. Pure. */
#pragma once

#include "base/text.h"

typedef struct Span {
    const char *start, *end;
} Span;

static inline size_t span_length(Span span) {
    return span.end - span.start;
}

/* Whether `span` is one of the words in `list`, which are set apart by spaces, in any letter case. A word that starts
 * or ends with '*' stands for all that end or start with the rest. */
bool span_in(Span span, const char *list);

static inline bool name_in(const char *name, const char *list) {
    return span_in((Span){name, name + strlen(name)}, list);
}
