/* Lists of words in one string, which keep tables short. Pure. */
#pragma once

#include "base/text.h"

typedef struct Span {
    const char *start, *end;
} Span;

static inline size_t span_length(Span span) {
    return span.end - span.start;
}

static inline Span span_of(const char *text) {
    return (Span){text, text + strlen(text)};
}

/* Whether `span` is the word that `word` starts with, in any letter case. A '*' in a word stands for any text. */
bool span_matches(Span span, const char *word);
/* The rest of a list after its first word and a single space, or NULL. */
const char *next_word(const char *list);
/* Whether `span` matches one of the words in `list`. */
bool span_in(Span span, const char *list);

static inline bool name_in(const char *name, const char *list) {
    return span_in(span_of(name), list);
}
