/* The configuration's keys, and the types of their values. Pure. */
#pragma once

#include "base/buffer.h"
#include "model/settings.h"

typedef struct ConfigKey ConfigKey;

typedef struct ConfigType {
    int (*parse)(const ConfigKey *key, const char *text, void *field); /* returns 0 or a negative errno */
    void (*format)(const ConfigKey *key, const void *field, Buffer *out);
    void (*describe)(const ConfigKey *key, Buffer *out); /* appends to `allowed`; may be NULL */
    const char *allowed;
    bool free_text; /* '#' and ';' can be part of a value */
    bool is_path;
} ConfigType;

struct ConfigKey {
    const char *section, *name, *initial;
    const ConfigType *type;
    size_t offset, size; /* of its field in Settings */
    uint64_t min, max;   /* of a duration or a size */
};

#define CONFIG_KEY_COUNT 22
extern const ConfigKey config_keys[CONFIG_KEY_COUNT];

/* These take lower-case names. On failure `*ret_error` says what is allowed. */
int config_section_check(const char *section, char **ret_error);
int config_key_find(const char *section, const char *name, const ConfigKey **ret, char **ret_error);
/* On failure the field's content is undefined. */
int config_key_parse(const ConfigKey *key, const char *text, Settings *settings, char **ret_error);
