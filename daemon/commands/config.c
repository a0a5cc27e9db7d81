/* A file is read in three steps: tidy the text, let iniparser take it apart, and apply the entries in order.
 * The tidying is needed because iniparser refuses files as editors save them, and cuts values without a warning.
 * It also gives no line numbers and merges duplicates, so each name gets its line number in front:
 *
 *     [1 sample]
 *     2 period=500ms
 */
#include "commands/config.h"

#include <dirent.h>
#include <fcntl.h>
#include <iniparser.h>

#include "base/file.h"
#include "base/newer_calls.h"
#include "base/temporary_file.h"
#include "base/text.h"
#include "commands/config_keys.h"

#define MAX_FILE_BYTES ((size_t)1024 * 1024)
#define MAX_LINE_BYTES 1000  /* iniparser's buffer, less the line number and the quotes that are added */
#define MAX_STATEMENTS 10000 /* iniparser's time grows with the square of their number */
/* Within quotes, iniparser 4.2 drops backslashes and 4.1 keeps them. Both keep this byte, which no line contains. */
#define QUOTED_BACKSLASH '\r'
#define BLANKS " \t"
#define DROP_INS "kstacks.conf.d"

typedef struct Parser {
    const char *file;
    Settings settings;
    Buffer tidy;
    Strings written; /* for each line of `tidy`, its value as the file has it; empty for a section */
    char section[16];
    unsigned line;
    unsigned set_at[CONFIG_KEY_COUNT]; /* the line, or 0 */
    Buffer error;
} Parser;

static void parser_cleanup(Parser *parser) {
    buffer_done(&parser->tidy);
    strings_done(&parser->written);
    buffer_done(&parser->error);
}

DEFINE_CLEANUP(dictionary *, iniparser_freedict)

static int fail(Parser *parser, const char *format, ...) PRINTF_LIKE(2, 3);
static int fail(Parser *parser, const char *format, ...) {
    buffer_truncate(&parser->error, 0);
    buffer_printf(&parser->error, "%s:%u: ", parser->file, parser->line);
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&parser->error, format, arguments);
    va_end(arguments);
    return -EINVAL;
}

static char *strip(char *text) {
    text += strspn(text, BLANKS);
    for (size_t length = strlen(text); length > 0 && strchr(BLANKS, text[length - 1]);)
        text[--length] = '\0';
    return text;
}

/* Turns the byte order mark, and the special spaces of text pasted from a web page, into plain spaces. */
static void blank_out_invisibles(char *line) {
    static const char *const invisibles[] = {"\ufeff", "\u00a0", "\u202f", "\u200b", "\u3000", "\f", "\v"};
    FOREACH(invisible, invisibles, ELEMENTS(invisibles))
        for (char *found = line; (found = strstr(found, *invisible));)
            memset(found, ' ', strlen(*invisible));
}

static void replace_byte(char *text, char from, char to) {
    while ((text = strchr(text, from)))
        *text++ = to;
}

/* Cuts off a comment that follows white space outside quotes. Returns false if a quote is left open. */
static bool cut_comment(char *line) {
    for (char *c = line; *c; c++) {
        bool starts_word = c == line || strchr(BLANKS "=,", c[-1]);
        bool may_start_comment = c == line || strchr(BLANKS "=\"'", c[-1]);
        if (may_start_comment && (*c == '#' || *c == ';')) {
            *c = '\0';
            break;
        }
        if ((*c == '"' || *c == '\'') && starts_word && !(c = strchr(c + 1, *c)))
            return false;
    }
    return true;
}

/* iniparser drops whatever follows a closing quote, so a list of quoted items needs quotes around it all. Returns the
 * quote to add, which may be none, or NULL if the value has both kinds. */
static const char *outer_quote(const char *value) {
    if (!strpbrk(value, "\"'"))
        return "";
    bool is_one_quoted_string = strchr("\"'", *value) && strchr(value + 1, *value) == value + strlen(value) - 1;
    if (is_one_quoted_string)
        return "";
    if (!strchr(value, '"'))
        return "\"";
    return strchr(value, '\'') ? NULL : "'";
}

static int tidy_section(Parser *parser, char *line) {
    line[strcspn(line, "#;")] = '\0';
    const char *bracket = strchr(line = strip(line), ']');
    if (!bracket || bracket[1])
        return fail(parser, "cannot understand '%.200s'; allowed: [section] on a line of its own", line);
    strings_add(&parser->written, "");
    buffer_printf(&parser->tidy, "[%u %s\n", parser->line, line + 1);
    return 0;
}

static int tidy_assignment(Parser *parser, char *line) {
    char *equals = strchr(line, '=');
    if (!equals || equals == line)
        return fail(parser, "cannot understand '%.200s'; allowed: [section], key = value, or a comment after #", line);
    *equals = '\0';
    char *value = strip(equals + 1);
    const char *quote = outer_quote(value);
    if (!quote)
        return fail(parser, "%s: the value mixes ' and \"; allowed: one kind of quotes", strip(line));

    strings_add(&parser->written, value);
    if (strpbrk(value, "\"'"))
        replace_byte(value, '\\', QUOTED_BACKSLASH);
    buffer_printf(&parser->tidy, "%u %s=%s%s%s\n", parser->line, line, quote, value, quote);
    return 0;
}

/* Adds one line of the file to `statement`, which is complete unless it ends in a backslash. */
static int tidy_line(Parser *parser, char *line, Buffer *statement) {
    blank_out_invisibles(line);
    line = strip(line);
    if (*line == '#' || *line == ';')
        return 0;
    if (!cut_comment(line))
        return fail(parser, "a quote is not closed in '%.200s'", line);
    buffer_puts(statement, strip(line));
    if (statement->length > MAX_LINE_BYTES)
        return fail(parser, "'%.40s...' is too long; allowed: %d bytes", statement->data, MAX_LINE_BYTES);
    if (endswith(buffer_string(statement), "\\")) {
        buffer_truncate(statement, statement->length - 1);
        return 0;
    }

    AUTO(free) char *whole = buffer_take(statement);
    if (!*whole)
        return 0;
    if (parser->written.count == MAX_STATEMENTS)
        return fail(parser, "the file is too long; allowed: %d sections and keys", MAX_STATEMENTS);
    return *whole == '[' ? tidy_section(parser, whole) : tidy_assignment(parser, whole);
}

/* Fills `parser->tidy`, up to the first line with bad syntax. A line ends in LF, CRLF or CR. */
static int tidy_text(Parser *parser, const char *text, size_t length) {
    AUTO(buffer_done) Buffer copy = {0}, statement = {0};
    buffer_append(&copy, text, length);
    for (size_t start = 0; start < length;) {
        size_t end = start + strcspn(copy.data + start, "\r\n");
        parser->line++;
        if (end < length && copy.data[end] == '\0')
            return fail(parser, "this is UTF-16 or not text at all; allowed: UTF-8");
        char *line = copy.data + start;
        start = end + (startswith(copy.data + end, "\r\n") ? 2 : 1);
        copy.data[end] = '\0';
        if (tidy_line(parser, line, &statement) < 0)
            return -EINVAL;
    }
    return statement.length > 0 ? fail(parser, "the file ends after a backslash in '%.200s'", statement.data) : 0;
}

static bool has_bare_comment_sign(const char *value) {
    for (const char *c = value; c && *c; c++) {
        if (*c == '#' || *c == ';')
            return true;
        if ((*c == '"' || *c == '\'') && !(c = strchr(c + 1, *c)))
            break;
    }
    return false;
}

static int assign(Parser *parser, const ConfigKey *key, const char *value) {
    AUTO(free) char *problem = NULL, *before = xcalloc(1, key->size);
    const char *field = (const char *)&parser->settings + key->offset;
    memcpy(before, field, key->size);
    if (config_key_parse(key, value, &parser->settings, &problem) < 0)
        return fail(parser, "[%s] %s: %s", key->section, key->name, problem);

    unsigned *set_at = &parser->set_at[key - config_keys];
    if (*set_at && memcmp(before, field, key->size) != 0)
        return fail(parser, "[%s] %s: line %u gives it another value; allowed: one value in each file", key->section,
                    key->name, *set_at);
    *set_at = parser->line;
    return 0;
}

/* `entry` is iniparser's name for it: "1 sample" for a section, which has no value, or "1 sample:2 period". */
static int apply_entry(Parser *parser, char *entry, char *value, const char *written) {
    AUTO(free) char *problem = NULL;
    char *name;
    parser->line = strtoul(value ? strchr(entry, ':') + 1 : entry, &name, 10);
    name = strip(name);
    if (!value) {
        string_copy(parser->section, sizeof(parser->section), name);
        return config_section_check(name, &problem) < 0 ? fail(parser, "%s", problem) : 0;
    }

    const ConfigKey *key;
    if (config_key_find(parser->section, name, &key, &problem) < 0)
        return fail(parser, "%s", problem);
    if (key->type->free_text && has_bare_comment_sign(written))
        return fail(parser,
                    "[%s] %s: '%.200s' has a # or ; inside; allowed: the value in quotes, or a space before a comment",
                    key->section, key->name, written);
    replace_byte(value, QUOTED_BACKSLASH, '\\');
    return assign(parser, key, strip(value));
}

/* Returns 0 or a negative errno. iniparser would print its own message about a path that it cannot open. */
static int load_copy(const Buffer *text, int fd, const char *path, dictionary **ret) {
    int r = write_all(fd, text->data, text->length);
    if (r < 0)
        return r;
    AUTO(close) int second_fd = open(path, O_RDONLY | O_CLOEXEC);
    if (second_fd < 0)
        return -errno;
    close_cleanup(&second_fd);
    *ret = iniparser_load(path);
    return 0;
}

/* iniparser 4.1 reads only from a path. One in memory touches no disk, but a rescue system's chroot has no /proc. */
static int load_entries(const Buffer *text, dictionary **ret) {
    AUTO(close) int fd = access("/proc/self/fd", F_OK) == 0 ? memory_file_open("kstacks.conf") : NO_MEMORY_FILE;
    if (fd != NO_MEMORY_FILE) {
        AUTO(free) char *link = xasprintf("/proc/self/fd/%d", fd);
        return fd < 0 ? fd : load_copy(text, fd, link, ret);
    }
    AUTO(free) char *path = xasprintf("%s/kstacks-XXXXXX", temporary_directory());
    fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int r = load_copy(text, fd, path, ret);
    unlink(path);
    return r;
}

static int apply_tidy_text(Parser *parser) {
    if (parser->written.count == 0)
        return 0;
    AUTO(iniparser_freedict) dictionary *entries = NULL;
    int r = load_entries(&parser->tidy, &entries);
    if (r < 0)
        return fail(parser, "cannot make the temporary copy that iniparser reads: %s", strerror(-r));
    if (!entries || (size_t)entries->n != parser->written.count)
        return fail(parser, "iniparser could not read it");
    for (size_t i = 0; i < parser->written.count; i++)
        if (apply_entry(parser, entries->key[i], entries->val[i], parser->written.items[i]) < 0)
            return -EINVAL;
    return 0;
}

static int report(int result, char *message, char **ret_error) {
    Buffer clean = {0};
    text_escape(&clean, message);
    free(message);
    *ret_error = buffer_take(&clean);
    return result;
}

int config_parse(const char *name, const char *text, size_t length, Settings *settings, char **ret_error) {
    AUTO(parser) Parser parser = {.file = name, .settings = *settings};
    int r = tidy_text(&parser, text, length);
    /* The lines before a syntax error are applied too, so that the first error in the file is the one reported. */
    if (apply_tidy_text(&parser) < 0 || r < 0)
        return report(-EINVAL, buffer_take(&parser.error), ret_error);
    *settings = parser.settings;
    return 0;
}

static int load_file(const char *path, bool optional, Settings *settings, char **ret_error) {
    AUTO(buffer_done) Buffer text = {0};
    int r = read_file_at(AT_FDCWD, path, MAX_FILE_BYTES, &text);
    if (r == -ENOENT && optional)
        return 0;
    if (r < 0)
        return report(r, xasprintf("%s: cannot read it: %s", path, strerror(-r)), ret_error);
    if (r > 0)
        return report(-EFBIG, xasprintf("%s: the file is too large; allowed: under 1 MiB", path), ret_error);
    return config_parse(path, text.data, text.length, settings, ret_error);
}

static int is_drop_in(const struct dirent *entry) {
    return entry->d_name[0] != '.' && endswith(entry->d_name, ".conf");
}

static int load_drop_ins(const char *directory, Settings *settings, char **ret_error) {
    AUTO(free) struct dirent **entries = NULL;
    int count = scandir(directory, &entries, is_drop_in, alphasort), r = 0;
    if (count < 0 && errno != ENOENT && errno != ENOTDIR) {
        r = -errno;
        return report(r, xasprintf("%s: cannot list it: %s", directory, strerror(-r)), ret_error);
    }
    for (int i = 0; i < count; i++) {
        AUTO(free) char *path = xasprintf("%s/%s", directory, entries[i]->d_name);
        free(entries[i]);
        if (r == 0)
            r = load_file(path, false, settings, ret_error);
    }
    return r;
}

int config_load(const char *path, Settings *settings, char **ret_error) {
    const char *file = path ? path : KSTACKS_CONFIG_FILE, *slash = strrchr(file, '/');
    AUTO(free) char *common = xasprintf("%.*s" DROP_INS, slash ? (int)(slash + 1 - file) : 0, file);
    AUTO(free) char *own = xasprintf("%s.d", file);
    Settings changed = *settings;

    int r = load_file(file, !path, &changed, ret_error);
    if (r == 0)
        r = load_drop_ins(common, &changed, ret_error);
    if (r == 0 && !streq(common, own))
        r = load_drop_ins(own, &changed, ret_error);
    if (r == 0)
        *settings = changed;
    return r;
}

void config_defaults(Settings *settings) {
    memset(settings, 0, sizeof(*settings));
    FOREACH(key, config_keys, CONFIG_KEY_COUNT) {
        char *error;
        if (config_key_parse(key, key->initial, settings, &error) < 0)
            abort();
    }
}

/* The working directory's name has no symbolic link in it, so a leading ".." can be resolved by name. */
static char *make_absolute(const char *path) {
    AUTO(free) char *base = getcwd(NULL, 0);
    if (!base || *base != '/')
        return xstrdup(path);
    char *slash;
    for (const char *rest; (rest = startswith(path, "../")) && (slash = strrchr(base, '/')); path = rest)
        *slash = '\0';
    return xasprintf("%s/%s", base, path);
}

int config_set(Settings *settings, const char *section, const char *key, const char *value, char **ret_error) {
    const ConfigKey *found;
    char *problem;
    if (config_key_find(section, key, &found, &problem) < 0)
        return report(-EINVAL, problem, ret_error);

    AUTO(free) char *absolute = found->type->is_path && *value && *value != '/' ? make_absolute(value) : NULL;
    Settings changed = *settings;
    int r = config_key_parse(found, absolute ? absolute : value, &changed, &problem);
    if (r < 0)
        return report(r, problem, ret_error);
    *settings = changed;
    return 0;
}

void config_format(const Settings *settings, Buffer *out) {
    FOREACH(key, config_keys, CONFIG_KEY_COUNT) {
        if (key == config_keys || !streq(key[-1].section, key->section))
            buffer_printf(out, "[%s]\n", key->section);
        AUTO(buffer_done) Buffer value = {0};
        key->type->format(key, (const char *)settings + key->offset, &value);
        buffer_printf(out, "%s =%s%s\n", key->name, value.length > 0 ? " " : "", buffer_string(&value));
    }
}
