#include "base/word_list.h"

static bool span_matches(Span span, const char *word, size_t length) {
    bool any_start = word[0] == '*', any_end = word[length - 1] == '*';
    length -= any_start + any_end;
    if (any_start || any_end ? span_length(span) < length : span_length(span) != length)
        return false;
    return strncasecmp(any_start ? span.end - length : span.start, word + any_start, length) == 0;
}

bool span_in(Span span, const char *list) {
    while (*list) {
        size_t length = strcspn(list, " ");
        if (span_matches(span, list, length))
            return true;
        list += length + (list[length] == ' ');
    }
    return false;
}
