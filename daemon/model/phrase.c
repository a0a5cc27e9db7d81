#include "model/phrase.h"

#include "base/text.h"

static void put_for_shell(const char *text, Buffer *out) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:@+,";
    bool quoted = text[strspn(text, plain)] || !*text;
    buffer_puts(out, quoted ? "'" : "");
    for (; *text; text++)
        if (*text == '\'')
            buffer_puts(out, "'\\''");
        else
            buffer_putc(out, *text);
    buffer_puts(out, quoted ? "'" : "");
}

static bool put_blank(const char *key, const Blanks *blanks, Buffer *out) {
    bool for_shell = *key == '\'', is_silent = *key == '?';
    key += for_shell || is_silent;
    const char *text = streq(key, "name") ? blanks->name : streq(key, "detail") ? blanks->detail : NULL;
    Measure measure;
    if (text && for_shell)
        put_for_shell(text, out);
    else if (text)
        buffer_puts(out, text);
    else if (measure_from_name(key, &measure) < 0 || !measurements_have(blanks->values, measure))
        return false;
    else if (!is_silent)
        measure_format(measure, measurements_get(blanks->values, measure), out);
    return true;
}

/* Returns whether every blank had a value. */
static bool put_part(const char *part, size_t length, const Blanks *blanks, Buffer *out) {
    bool whole = true;
    for (const char *end = part + length; part < end; part++) {
        if (*part != '{') {
            buffer_putc(out, *part);
            continue;
        }
        AUTO(free) char *key = xstrndup(part + 1, strcspn(part + 1, "}"));
        if (!put_blank(key, blanks, out)) {
            buffer_putc(out, '?');
            whole = false;
        }
        part += strlen(key) + 1;
    }
    return whole;
}

void phrase_fill(const char *phrase, const Blanks *blanks, Buffer *out) {
    while (*phrase) {
        size_t length = strcspn(phrase, "[");
        put_part(phrase, length, blanks, out);
        phrase += length;
        for (bool chosen = false; *phrase == '[' || *phrase == '|'; phrase += length) {
            size_t start = out->length;
            length = strcspn(++phrase, "|]");
            if (!chosen && !(chosen = put_part(phrase, length, blanks, out)))
                buffer_truncate(out, start);
        }
        phrase += *phrase == ']';
    }
}
