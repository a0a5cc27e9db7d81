#include "commands/config_keys.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/text.h"
#include "model/cause.h"

#define UNUSED __attribute__((unused))
#define KIB UINT64_C(1024)
#define SEPARATORS " \t,"

typedef struct Word {
    const char *text;
    unsigned value;
} Word;

/* The first word for each value is the one that is printed. */
static const Word tristate_words[] = {
    {"auto", TRISTATE_AUTO}, {"yes", TRISTATE_YES},  {"no", TRISTATE_NO},    {"on", TRISTATE_YES},
    {"off", TRISTATE_NO},    {"true", TRISTATE_YES}, {"false", TRISTATE_NO}, {"1", TRISTATE_YES},
    {"0", TRISTATE_NO},      {"y", TRISTATE_YES},    {"n", TRISTATE_NO},     {NULL, 0},
};

static int parse_word(const Word *words, const char *text, unsigned *ret) {
    for (; words->text; words++)
        if (strcasecmp(words->text, text) == 0) {
            *ret = words->value;
            return 0;
        }
    return -EINVAL;
}

static const char *word_for(const Word *words, unsigned value) {
    while (words[1].text && words->value != value)
        words++;
    return words->text;
}

static int parse_engine_kind(const ConfigKey *key UNUSED, const char *text, void *field) {
    return engine_kind_from_name(text, field);
}

static void format_engine_kind(const ConfigKey *key UNUSED, const void *field, Buffer *out) {
    buffer_puts(out, engine_kind_name(*(const EngineKind *)field));
}

static int parse_tristate(const ConfigKey *key UNUSED, const char *text, void *field) {
    return parse_word(tristate_words, text, field);
}

static void format_tristate(const ConfigKey *key UNUSED, const void *field, Buffer *out) {
    buffer_puts(out, word_for(tristate_words, *(const Tristate *)field));
}

static int parse_boolean(const ConfigKey *key UNUSED, const char *text, void *field) {
    unsigned value;
    if (parse_word(tristate_words, text, &value) < 0 || value == TRISTATE_AUTO)
        return -EINVAL;
    *(bool *)field = value == TRISTATE_YES;
    return 0;
}

static void format_boolean(const ConfigKey *key UNUSED, const void *field, Buffer *out) {
    buffer_puts(out, *(const bool *)field ? "yes" : "no");
}

static int parse_log_level(const ConfigKey *key UNUSED, const char *text, void *field) {
    bool debug = strcasecmp(text, "debug") == 0;
    *(bool *)field = debug;
    return debug || strcasecmp(text, "info") == 0 ? 0 : -EINVAL;
}

static void format_log_level(const ConfigKey *key UNUSED, const void *field, Buffer *out) {
    buffer_puts(out, *(const bool *)field ? "debug" : "info");
}

static int parse_states(const ConfigKey *key UNUSED, const char *text, void *field) {
    unsigned states = 0;
    for (; *text; text++) {
        if (!strchr("DdRr" SEPARATORS, *text))
            return -EINVAL;
        if (strchr("Dd", *text))
            states |= STATE_D;
        if (strchr("Rr", *text))
            states |= STATE_R;
    }
    *(unsigned *)field = states;
    return states ? 0 : -EINVAL;
}

static void format_states(const ConfigKey *key UNUSED, const void *field, Buffer *out) {
    unsigned states = *(const unsigned *)field;
    buffer_printf(out, "%s%s", states & STATE_D ? "D" : "", states & STATE_R ? "R" : "");
}

/* Durations and sizes. Largest unit first, down to one that divides everything. */
typedef struct Unit {
    const char *name;
    uint64_t factor;
} Unit;

static const Unit time_units[] = {{"d", DAY}, {"h", HOUR}, {"min", MINUTE}, {"s", SEC}, {"ms", MSEC}, {"us", 1}};
static const Unit size_units[] = {{"T", KIB << 30}, {"G", KIB << 20}, {"M", KIB << 10}, {"K", KIB}, {"", 1}};

static void format_quantity(const Unit *unit, uint64_t value, Buffer *out) {
    while (value % unit->factor != 0)
        unit++;
    buffer_printf(out, "%" PRIu64 "%s", value / unit->factor, unit->name);
}

static int store_in_range(const ConfigKey *key, uint64_t value, void *field) {
    *(uint64_t *)field = value;
    return value < key->min || value > key->max ? -ERANGE : 0;
}

static void describe_range(const ConfigKey *key, Buffer *out) {
    buffer_puts(out, ", from ");
    key->type->format(key, &key->min, out);
    buffer_puts(out, " to ");
    key->type->format(key, &key->max, out);
}

static int parse_time(const ConfigKey *key, const char *text, void *field) {
    usec_t value;
    int r = parse_duration(text, &value);
    return r < 0 ? r : store_in_range(key, value, field);
}

/* An age that is too short deletes the history, so "30" (seconds) and "6M" (minutes) are refused as likely mistakes. */
static int parse_age(const ConfigKey *key, const char *text, void *field) {
    size_t length = strlen(text);
    if (length == 0 || !isalpha((unsigned char)text[length - 1]) || text[length - 1] == 'M')
        return -EINVAL;
    return parse_time(key, text, field);
}

static void format_time(const ConfigKey *key UNUSED, const void *field, Buffer *out) {
    format_quantity(time_units, *(const usec_t *)field, out);
}

/* A bare 0 or 1 would be ambiguous, so only the words turn it off. */
static int parse_threshold(const ConfigKey *key, const char *text, void *field) {
    unsigned word;
    bool is_off = isalpha((unsigned char)*text) && parse_word(tristate_words, text, &word) == 0 && word == TRISTATE_NO;
    return is_off ? 0 : parse_time(key, text, field);
}

static void format_threshold(const ConfigKey *key, const void *field, Buffer *out) {
    if (*(const usec_t *)field)
        format_time(key, field, out);
    else
        buffer_puts(out, "off");
}

static int parse_size(const ConfigKey *key, const char *text, void *field) {
    /* strtod() alone would also take signs, exponents and hexadecimal. */
    AUTO(free) char *digits = xstrndup(text, strspn(text, "0123456789."));
    char *end;
    double number = strtod(digits, &end);
    if (end == digits || *end)
        return -EINVAL;

    const char *suffix = text + strlen(digits);
    suffix += strspn(suffix, " \t");
    const Unit *unit = size_units;
    while (unit->factor > 1 && toupper((unsigned char)*suffix) != *unit->name)
        unit++;
    suffix += strlen(unit->name);
    if (*suffix && strcasecmp(suffix, "B") != 0 && strcasecmp(suffix, unit->factor > 1 ? "iB" : "bytes") != 0)
        return -EINVAL;

    number *= (double)unit->factor;
    return number > (double)key->max ? -ERANGE : store_in_range(key, (uint64_t)number, field);
}

static void format_size(const ConfigKey *key UNUSED, const void *field, Buffer *out) {
    format_quantity(size_units, *(const uint64_t *)field, out);
}

static int store_text(const ConfigKey *key, const char *text, void *field) {
    string_copy(field, key->size, text);
    return strlen(text) < key->size ? 0 : -ENAMETOOLONG;
}

/* Normalises the path without touching the filesystem: repeated slashes and "." components are dropped. */
static int parse_directory(const ConfigKey *key, const char *text, void *field) {
    if (*text != '/')
        return -EINVAL;
    AUTO(free) char *copy = xstrdup(text);
    AUTO(buffer_done) Buffer path = {0};
    for (char *rest = copy, *part; (part = strsep(&rest, "/"));)
        if (*part && !streq(part, "."))
            buffer_printf(&path, "/%s", part);
    return store_text(key, path.length > 0 ? path.data : "/", field);
}

static int parse_file(const ConfigKey *key, const char *text, void *field) {
    if (endswith(text, "/") || endswith(text, "/."))
        return -EISDIR;
    return *text ? parse_directory(key, text, field) : store_text(key, "", field);
}

static int parse_command(const ConfigKey *key, const char *text, void *field) {
    /* There is no shell, so quotes would reach the program as part of its arguments. They are refused. */
    return (*text && *text != '/') || strpbrk(text, "\"'") ? -EINVAL : store_text(key, text, field);
}

static void format_quoted(const char *text, const char *special, Buffer *out) {
    const char *quote = "";
    if (strpbrk(text, special))
        quote = strchr(text, '"') ? "'" : "\"";
    buffer_printf(out, "%s%s%s", quote, text, quote);
}

static void format_text(const ConfigKey *key UNUSED, const void *field, Buffer *out) {
    format_quoted(field, "#;\"'\\", out);
}

/* Items are separated by commas or white space, and each may be in quotes. */
static int split_list(const char *text, Strings *items) {
    while (*(text += strspn(text, SEPARATORS))) {
        bool quoted = *text == '"' || *text == '\'';
        const char *end = quoted ? strchr(text + 1, *text) : text + strcspn(text, SEPARATORS);
        if (!end)
            return -EINVAL;
        if (end > text + quoted)
            *ARRAY_PUSH(items->items, items->count) = xstrndup(text + quoted, end - text - quoted);
        text = end + quoted;
    }
    return 0;
}

static int parse_patterns(const ConfigKey *key UNUSED, const char *text, void *field) {
    Patterns *patterns = field;
    AUTO(strings_done) Strings items = {0};
    /* "[a, b]" is a list as YAML or TOML writes it. As a shell pattern it would match single letters. */
    bool is_bracketed = *text == '[' && strchr(text, ']') == text + strlen(text) - 1;
    if (is_bracketed || split_list(text, &items) < 0)
        return -EINVAL;
    FOREACH(item, items.items, items.count) {
        if (startswith(*item, "\u201c") || startswith(*item, "\u2018")) /* curly quotes */
            return -EINVAL;
        if (patterns->count == ELEMENTS(patterns->items) || strlen(*item) >= sizeof(patterns->items[0]))
            return -E2BIG;
        string_copy(patterns->items[patterns->count++], sizeof(patterns->items[0]), *item);
    }
    return 0;
}

static void format_patterns(const ConfigKey *key UNUSED, const void *field, Buffer *out) {
    const Patterns *patterns = field;
    for (size_t i = 0; i < patterns->count; i++) {
        format_quoted(patterns->items[i], SEPARATORS "#;\"'\\", out);
        /* Quotes around a whole value are removed before it is split. A comma after a lone pattern prevents that. */
        if (i + 1 < patterns->count)
            buffer_puts(out, ", ");
        else if (patterns->count == 1 && strpbrk(patterns->items[i], SEPARATORS))
            buffer_putc(out, ',');
    }
}

static int parse_causes(const ConfigKey *key UNUSED, const char *text, void *field) {
    AUTO(strings_done) Strings items = {0};
    if (split_list(text, &items) < 0)
        return -EINVAL;
    FOREACH(item, items.items, items.count) {
        for (char *c = *item; *c; c++)
            *c = *c == '_' ? '-' : (char)tolower((unsigned char)*c);
        Cause cause;
        if (cause_from_name(*item, &cause) < 0)
            return -EINVAL;
        *(CauseSet *)field |= CAUSE_BIT(cause);
    }
    return 0;
}

static void format_causes(const ConfigKey *key UNUSED, const void *field, Buffer *out) {
    size_t start = out->length;
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (cause_in(cause, *(const CauseSet *)field))
            buffer_printf(out, "%s%s", out->length > start ? ", " : "", cause_name(cause));
}

static void describe_causes(const ConfigKey *key, Buffer *out) {
    format_causes(key, &(CauseSet){ANY_CAUSE}, out);
}

/* clang-format off */
static const ConfigType
    engine = {parse_engine_kind, format_engine_kind, .allowed = "auto, bpf or proc"},
    tristate = {parse_tristate, format_tristate, .allowed = "auto, yes or no"},
    boolean = {parse_boolean, format_boolean, .allowed = "yes or no (or on, off, true, false, 1, 0)"},
    log_level = {parse_log_level, format_log_level, .allowed = "info or debug"},
    states = {parse_states, format_states, .allowed = "D, R or DR"},
    duration = {parse_time, format_time, describe_range, .allowed = "a duration such as 500ms, 2.5s, 10min or 30d"},
    threshold = {parse_threshold, format_threshold, describe_range,
                 .allowed = "off, or a duration such as 100ms or 2s"},
    age = {parse_age, format_time, describe_range, .allowed = "a duration with its unit, such as 12h, 30d or 6months"},
    size = {parse_size, format_size, describe_range, .allowed = "a size such as 512K, 16M or 1.5 GiB"},
    directory = {parse_directory, format_text, .free_text = true, .is_path = true,
                 .allowed = "the absolute path of a directory"},
    file = {parse_file, format_text, .free_text = true, .is_path = true,
            .allowed = "the absolute path of a file, or nothing"},
    command = {parse_command, format_text, .free_text = true,
               .allowed = "nothing, or a program's absolute path and its arguments, which are split at white space "
                          "with no shell and no quoting"},
    patterns = {parse_patterns, format_patterns, .free_text = true,
                .allowed = "up to 32 patterns such as backup*, of up to 127 bytes each, separated by commas or spaces"},
    causes = {parse_causes, format_causes, describe_causes, .allowed = "any of "};

#define FIELD(member) .offset = offsetof(Settings, member), .size = sizeof(((Settings *)0)->member)

const ConfigKey config_keys[] = {
    {"sample",   "period",          "2s",               &duration,  FIELD(period_us), 10 * MSEC, DAY},
    {"sample",   "states",          "DR",               &states,    FIELD(capture.states)},
    {"sample",   "engine",          "auto",             &engine,    FIELD(capture.engine)},
    {"sample",   "user_stacks",     "no",               &boolean,   FIELD(capture.user_stacks)},
    {"trace",    "min_wait",        "100ms",            &threshold, FIELD(min_wait_us), MSEC, DAY},
    {"incident", "after",           "10s",              &duration,  FIELD(after_us), 10 * MSEC, 30 * DAY},
    {"incident", "command",         "",                 &command,   FIELD(command)},
    {"incident", "command_timeout", "30s",              &duration,  FIELD(command_timeout_us), 10 * MSEC, DAY},
    {"ignore",   "names",           "",                 &patterns,  FIELD(ignore.names)},
    {"ignore",   "units",           "",                 &patterns,  FIELD(ignore.units)},
    {"ignore",   "causes",          "",                 &causes,    FIELD(ignore.causes)},
    {"privacy",  "mask",            "yes",              &boolean,   FIELD(capture.mask)},
    {"privacy",  "mask_patterns",   "",                 &patterns,  FIELD(capture.mask_patterns)},
    {"log",      "directory",       "/var/log/kstacks", &directory, FIELD(log.directory)},
    {"log",      "spool_directory", "/run/kstacks",     &directory, FIELD(log.spool_directory)},
    {"log",      "max_file_size",   "16M",              &size,      FIELD(log.max_file_bytes), KIB, KIB << 30},
    {"log",      "max_total_size",  "256M",             &size,      FIELD(log.max_total_bytes), 16 * KIB, KIB << 34},
    {"log",      "max_age",         "30d",              &age,       FIELD(log.max_age_us), SEC, 36525 * DAY},
    {"log",      "journal",         "yes",              &boolean,   FIELD(log.journal)},
    {"log",      "kernel_log",      "auto",             &tristate,  FIELD(log.kernel_log)},
    {"log",      "level",           "info",             &log_level, FIELD(log.debug)},
    {"metrics",  "file",            "",                 &file,      FIELD(metrics_file)},
};
/* clang-format on */

int config_section_check(const char *section, char **ret_error) {
    AUTO(buffer_done) Buffer known = {0};
    FOREACH(key, config_keys, CONFIG_KEY_COUNT) {
        if (streq(key->section, section))
            return 0;
        if (key == config_keys || !streq(key[-1].section, key->section))
            buffer_printf(&known, "%s[%s]", known.length > 0 ? ", " : "", key->section);
    }
    *ret_error = xasprintf("unknown section [%s]; allowed: %s", section, buffer_string(&known));
    return -EINVAL;
}

int config_key_find(const char *section, const char *name, const ConfigKey **ret, char **ret_error) {
    AUTO(buffer_done) Buffer known = {0}, hint = {0};
    FOREACH(key, config_keys, CONFIG_KEY_COUNT) {
        bool here = streq(key->section, section), named = streq(key->name, name);
        if (here && named) {
            *ret = key;
            return 0;
        }
        if (here)
            buffer_printf(&known, "%s%s", known.length > 0 ? ", " : "", key->name);
        if (named)
            buffer_printf(&hint, " (it belongs under [%s])", key->section);
    }
    if (known.length > 0)
        *ret_error = xasprintf("unknown key '%s' in [%s]%s; allowed: %s", name, section, buffer_string(&hint),
                               buffer_string(&known));
    else
        *ret_error = xasprintf("key '%s' comes before any section%s", name, buffer_string(&hint));
    return -EINVAL;
}

int config_key_parse(const ConfigKey *key, const char *text, Settings *settings, char **ret_error) {
    void *field = memset((char *)settings + key->offset, 0, key->size);
    int r = key->type->parse(key, text, field);
    if (r >= 0)
        return 0;

    Buffer error = {0};
    const char *verdict = "not valid";
    if (r == -ERANGE)
        verdict = "out of range";
    else if (r == -ENAMETOOLONG || r == -E2BIG)
        verdict = "too long";
    buffer_printf(&error, "'%.200s' is %s; allowed: %s", text, verdict, key->type->allowed);
    if (key->type->describe)
        key->type->describe(key, &error);
    *ret_error = buffer_take(&error);
    return r;
}
