#include "base/word_list.h"

static int lower_case(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool span_matches(Span span, const char *word) {
    const char *text = span.start, *after_star = NULL, *retry = NULL;
    for (;;) {
        bool at_end = *word == ' ' || !*word;
        if (*word == '*') {
            after_star = ++word;
            retry = text;
        } else if (text == span.end) {
            return at_end;
        } else if (!at_end && lower_case(*word) == lower_case(*text)) {
            word++;
            text++;
        } else if (after_star) {
            word = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
}

const char *next_word(const char *list) {
    const char *space = strchr(list, ' ');
    return space ? space + 1 : NULL;
}

bool span_in(Span span, const char *list) {
    for (const char *word = list; word && *word; word = next_word(word))
        if (span_matches(span, word))
            return true;
    return false;
}
