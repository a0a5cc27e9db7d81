#include "base/text.h"

#include <ctype.h>
#include <limits.h>

int name_index(const char *const *names, size_t count, const char *name) {
    for (size_t i = 0; name && i < count; i++)
        if (streq(names[i], name))
            return (int)i;
    return -EINVAL;
}

bool endswith(const char *text, const char *suffix) {
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && streq(text + length - suffix_length, suffix);
}

void string_copy(char *destination, size_t size, const char *source) {
    size_t length = strnlen(source, size - 1);
    memmove(destination, source, length);
    destination[length] = '\0';
}

size_t utf8_decode(const char *text, uint32_t *ret_codepoint) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80) {
        *ret_codepoint = bytes[0];
        return 1;
    }
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;

    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t codepoint = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        codepoint = codepoint << 6 | (bytes[i] & 0x3f);
    }
    if (codepoint < smallest[length] || codepoint > 0x10ffff || (codepoint >= 0xd800 && codepoint <= 0xdfff))
        return 0;
    *ret_codepoint = codepoint;
    return length;
}

static bool steers_terminal(uint32_t c) {
    return c < 0x20 || (c >= 0x7f && c <= 0x9f) || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

static void append_escaped(Buffer *out, const char *text, bool controls) {
    while (*text) {
        uint32_t codepoint = 0;
        size_t length = utf8_decode(text, &codepoint);
        if (length > 0 && !(controls && steers_terminal(codepoint))) {
            buffer_append(out, text, length);
            text += length;
        } else if (*text == '\n' || *text == '\t') {
            buffer_puts(out, *text++ == '\n' ? "\\n" : "\\t");
        } else {
            buffer_printf(out, "\\x%02x", (unsigned char)*text++);
        }
    }
}

void text_escape(Buffer *out, const char *text) {
    append_escaped(out, text, true);
}

void text_make_utf8(Buffer *out, const char *text) {
    append_escaped(out, text, false);
}

int parse_u64(const char *text, uint64_t *ret) {
    if (!isdigit((unsigned char)*text))
        return -EINVAL;
    char *end;
    errno = 0;
    unsigned long long value = strtoull(text, &end, 10);
    if (*end)
        return -EINVAL;
    if (errno)
        return -ERANGE;
    *ret = value;
    return 0;
}

int parse_pid(const char *text, pid_t *ret) {
    uint64_t value;
    int r = parse_u64(text, &value);
    if (r < 0)
        return r;
    if (value == 0 || value > INT_MAX)
        return -ERANGE;
    *ret = (pid_t)value;
    return 0;
}

uint64_t hash_bytes(uint64_t hash, const void *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)data)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

uint64_t hash_string(uint64_t hash, const char *text) {
    return text ? hash_bytes(hash, text, strlen(text) + 1) : hash_bytes(hash, "\xff", 1);
}

void strings_add(Strings *strings, const char *text) {
    *ARRAY_PUSH(strings->items, strings->count) = xstrdup(text);
}

bool strings_have(const Strings *strings, const char *text) {
    FOREACH(item, strings->items, strings->count)
        if (streq(*item, text))
            return true;
    return false;
}

void strings_remove(Strings *strings, const char *text) {
    size_t kept = 0;
    FOREACH(item, strings->items, strings->count)
        if (streq(*item, text))
            free(*item);
        else
            strings->items[kept++] = *item;
    strings->count = kept;
}

Strings strings_copy(const Strings *strings) {
    Strings copy = {0};
    FOREACH(item, strings->items, strings->count)
        strings_add(&copy, *item);
    return copy;
}

void strings_done(Strings *strings) {
    FOREACH(item, strings->items, strings->count)
        free(*item);
    free(strings->items);
    *strings = (Strings){0};
}
