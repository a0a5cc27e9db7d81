#include "store/format/log_name.h"

#include "base/text.h"

static const struct {
    const char *stem, *extension;
} kinds[LOG_KIND_COUNT] = {
    [LOG_TEXT] = {"kstacks", ".log"},
    [LOG_RECORDS] = {"kstacks", ".jsonl"},
    [LOG_INCIDENTS] = {"incidents", ".jsonl"},
};

#define STAMP_LENGTH (sizeof("-20260302T000001.250Z") - 1)

static TimeText format_stamp(usec_t time) {
    TimeText full = format_rfc3339(time), out = {"-"};
    size_t length = 1;
    for (const char *c = full.text; *c && length < STAMP_LENGTH - 1; c++)
        if (*c != '-' && *c != ':')
            out.text[length++] = *c;
    out.text[length] = 'Z';
    return out;
}

static int parse_stamp(const char *s, usec_t *ret) {
    char full[32];
    if (strnlen(s, STAMP_LENGTH) < STAMP_LENGTH)
        return -EINVAL;
    snprintf(full, sizeof(full), "%.4s-%.2s-%.5s:%.2s:%.7s", s + 1, s + 5, s + 7, s + 12, s + 14);
    return parse_rfc3339(full, ret);
}

LogNameText log_name_format(const LogName *name) {
    LogNameText out;
    TimeText start = {""}, end = {""};
    if (name->rotated) {
        start = format_stamp(name->start);
        end = format_stamp(name->end + MSEC - 1);
    }
    snprintf(out.text, sizeof(out.text), "%.9s%.21s%.21s%.6s%s", kinds[name->kind].stem, start.text, end.text,
             kinds[name->kind].extension, name->rotated && name->compressed ? ".zst" : "");
    return out;
}

int log_name_parse(const char *text, LogName *ret) {
    for (LogKind kind = 0; kind < LOG_KIND_COUNT; kind++) {
        const char *rest = startswith(text, kinds[kind].stem);
        if (!rest)
            continue;
        LogName name = {kind, .rotated = *rest == '-', .compressed = endswith(rest, ".zst"), .end = USEC_NEVER};
        if (name.rotated && (parse_stamp(rest, &name.start) < 0 || parse_stamp(rest + STAMP_LENGTH, &name.end) < 0))
            continue;
        if (streq(log_name_format(&name).text, text)) {
            *ret = name;
            return 0;
        }
    }
    return -EINVAL;
}

int log_name_compare(const void *a, const void *b) {
    const LogName *x = a, *y = b;
    if (x->rotated != y->rotated)
        return x->rotated ? -1 : 1;
    if (x->start != y->start)
        return x->start < y->start ? -1 : 1;
    if (x->end != y->end)
        return x->end < y->end ? -1 : 1;
    if (x->kind != y->kind)
        return (int)x->kind - (int)y->kind;
    return y->compressed - x->compressed;
}
