/* Strings. Names and command lines are kept as the raw bytes that the kernel gave, and escaped on their way out. */
#pragma once

#include <string.h>

#include "base/buffer.h"

/* NULL equals only NULL. */
static inline bool streq(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* Returns what follows `prefix`, or NULL. */
static inline const char *startswith(const char *text, const char *prefix) {
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/* The position of `name` in a table of names, which may have holes, or -EINVAL. */
int name_index(const char *const *names, size_t count, const char *name);
#define NAME_INDEX(names, name) name_index((names), ELEMENTS(names), (name))

bool endswith(const char *text, const char *suffix);
/* Copies what fits, always with a NUL. */
void string_copy(char *destination, size_t size, const char *source);

/* The length of the valid UTF-8 character at `text`, or 0. */
size_t utf8_decode(const char *text, uint32_t *ret_codepoint);
/* Appends `text` so that it is safe on a terminal and stays on one line: control and bidirectional characters and
 * invalid UTF-8 become \n, \t or \xNN. */
void text_escape(Buffer *out, const char *text);
/* Appends `text` with only its invalid UTF-8 turned into \xNN, for formats that have their own escapes. */
void text_make_utf8(Buffer *out, const char *text);

/* Whole-string decimal numbers with no sign or space. Return 0, -EINVAL or -ERANGE. */
int parse_u64(const char *text, uint64_t *ret);
int parse_pid(const char *text, pid_t *ret);

/* FNV-1a. Chain calls, starting from HASH_SEED. */
#define HASH_SEED UINT64_C(0xcbf29ce484222325)
uint64_t hash_bytes(uint64_t hash, const void *data, size_t size);
uint64_t hash_string(uint64_t hash, const char *text);
static inline uint64_t hash_u64(uint64_t hash, uint64_t value) {
    return hash_bytes(hash, &value, sizeof(value));
}

typedef struct Strings {
    char **items;
    size_t count;
} Strings;

void strings_add(Strings *strings, const char *text);
bool strings_have(const Strings *strings, const char *text);
/* Removes every item that equals `text`, and keeps the order of the others. */
void strings_remove(Strings *strings, const char *text);
Strings strings_copy(const Strings *strings);
void strings_done(Strings *strings);
#define strings_done_cleanup strings_done
