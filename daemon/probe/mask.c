/* Two passes mark the secret bytes. One looks inside each argument for URLs, name=value pairs and headers. The other
 * follows the words, for options and their values, and goes into arguments that are commands themselves. */
#include "probe/mask.h"

#include <ctype.h>

#include "probe/mask_rules.h"

#define MAX_NESTING 4
#define MAX_AUTHORITY_BYTES 2048
#define MAX_LOGIN_BYTES 256
#define MIN_BEARER_BYTES 16
#define SPACES " \t\r\n"
#define QUOTES "\"'"

typedef struct Masker {
    const char *text;
    bool *secret; /* for each byte of the text */
    const Strings *patterns;
} Masker;

/* The state of the walk along one command. */
typedef struct Command {
    Span program, previous, before_previous;
    const ProgramOption *pending; /* the previous word was this option */
    unsigned depth;
} Command;

static void hide(const Masker *masker, const char *start, const char *end) {
    if (start < end)
        memset(masker->secret + (start - masker->text), true, end - start);
}

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

static bool is_name_character(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '-' || c == '.';
}

/* These give `end` if there is no such character. */
static const char *find_any(const char *p, const char *end, const char *set) {
    while (p < end && !is_one_of(*p, set))
        p++;
    return p;
}

static const char *skip_any(const char *p, const char *end, const char *set) {
    while (p < end && is_one_of(*p, set))
        p++;
    return p;
}

static const char *skip_name(const char *p, const char *end) {
    while (p < end && is_name_character(*p))
        p++;
    return p;
}

static const char *closing_quote(const char *opening, const char *end) {
    const char *p = opening + 1;
    for (; p < end && *p != *opening; p++)
        if (*p == '\\' && *opening == '"' && p + 1 < end)
            p++;
    return p;
}

/* Whether `p` is at the separator before another pair: ",name=". */
static bool at_next_pair(const char *p, const char *end) {
    if (!is_one_of(*p, ",;& "))
        return false;
    const char *name_end = skip_name(p + 1, end);
    return name_end > p + 1 && name_end + 1 < end && name_end[0] == '=' && name_end[1] != '=';
}

/* The value that starts at `p`, without its quotes. `lead` is the character before its name. */
static Span value_at(const char *p, const char *end, char lead) {
    if (end - p >= 2 && p[0] == '\\' && p[1] == '"') {
        const char *closing = memmem(p + 2, end - p - 2, "\\\"", 2);
        return (Span){p + 2, closing ?: end};
    }
    if (p < end && is_one_of(*p, QUOTES))
        return (Span){p + 1, closing_quote(p, end)};
    if (lead == ';') /* a connection string, where a value may hold spaces, or anything within braces */
        return (Span){p, find_any(p < end && *p == '{' ? find_any(p, end, "}") : p, end, ";")};
    if (lead == '?' || lead == '&')
        return (Span){p, find_any(p, end, "&" SPACES QUOTES)};

    const char *stop = p;
    while (stop < end && !is_one_of(*stop, SPACES) && !at_next_pair(stop, end))
        stop++;
    while (stop > p && is_one_of(stop[-1], QUOTES ";"))
        stop--;
    return (Span){p, stop};
}

/* scheme://user:SECRET@host, or https://SECRET@host. `p` follows the slashes. */
static void hide_in_url(const Masker *masker, Span scheme, const char *p, const char *end) {
    end = find_any(p, p + MIN(end - p, MAX_AUTHORITY_BYTES), SPACES);
    const char *slash = find_any(p, end, "/"), *colon = find_any(p, slash, ":");
    const char *at = memrchr(p, '@', slash - p);
    /* What follows the colon is no port, so it is a password with a slash in it. */
    if (!at && colon < slash && *p != '[' && skip_any(colon + 1, slash, "0123456789") < slash &&
        !is_one_of(*skip_any(colon + 1, slash, "0123456789"), ",;?"))
        at = memchr(slash, '@', end - slash);
    if (!at)
        return;
    /* Web services take a token as the user's name, with no password or a stand-in. */
    Span password = {colon < at ? colon + 1 : at, at};
    if (span_length(password) == 0 || span_in(password, "x-oauth-basic"))
        hide(masker, p, span_in(scheme, "*http *https") ? MIN(colon, at) : p);
    else
        hide(masker, password.start, password.end);
}

/* user:SECRET@host and user/SECRET@database, where they cannot be an image, a package, a file or an address. */
static void hide_in_login(const Masker *masker, Span user, const char *end) {
    const char *start = user.end + 1;
    end = find_any(start, start + MIN(end - start, MAX_LOGIN_BYTES), SPACES);
    const char *at = memrchr(start, '@', find_any(start, end, "/") - start);
    if (!at || !isalpha((unsigned char)*user.start) || span_in(user, "mailto sip sips xmpp npm"))
        return;
    Span host = {at + 1, skip_name(at + 1, end)};
    bool has_service = host.end < end && is_one_of(*host.end, ":/(");
    if (span_in(host, "sha256 sha512 latest next main master head v0* v1* v2* v3* v4* v5* v6* v7* v8* v9*"))
        return;
    if (*user.end == '/' && !has_service &&
        (!isalpha((unsigned char)*host.start) || find_any(user.start, host.end, ".") < host.end))
        return;
    hide(masker, start, at);
}

/* Authorization: Bearer SECRET. Returns the end of what it hid. */
static const char *hide_header(const Masker *masker, Span name, const char *p, const char *end) {
    Span value = value_at(p, end, 0);
    if (span_in(name, "*authorization") && span_in(value, "basic bearer token negotiate ntlm apikey bot"))
        value = value_at(skip_any(value.end, end, SPACES), end, 0);
    else if (span_in(name, "*authorization *cookie") && value.start == p)
        value.end = find_any(p, end, span_in(value, "digest oauth") ? "'\n" : QUOTES "\n");
    hide(masker, value.start, value.end);
    return value.end;
}

/* name=SECRET, Some-Header: SECRET or "name": "SECRET". Returns where to go on. */
static const char *hide_pair(const Masker *masker, Span name, char lead, const char *end) {
    const char *sign = skip_any(name.end, end, QUOTES "\\] ");
    if (sign == end || !is_one_of(*sign, "=:"))
        return name.end;
    bool spaced = sign[-1] == ' ', is_json = sign > name.end && !spaced;
    const char *p = *sign == ':' || spaced ? skip_any(sign + 1, end, " ") : sign + 1;
    if (*sign == ':' && !is_json && p == sign + 1 && !span_in(name, "x-* private-token *authorization cookie pass"))
        return name.end;
    if (*sign == ':' && lead == '/')
        return name.end;

    /* The start of the value is enough to judge it, and keeps this linear. */
    Span start = value_at(p, p + MIN(end - p, 64), lead);
    bool in_query = (lead == '?' || lead == '&') && span_in(name, "key sig *signature auth code");
    if (!in_query && !name_hides_value(name, start, masker->patterns)) {
        if (span_in(name, "user username") && *sign == '=') /* mount.cifs takes user=name%password */
            hide(masker, MIN(find_any(start.start, start.end, "%") + 1, start.end),
                 lead == '?' || lead == '&' ? start.start : start.end);
        return name.end;
    }
    if (*sign == ':' && !is_json)
        return hide_header(masker, name, p, end);
    Span value = value_at(p, end, lead);
    hide(masker, value.start, value.end);
    return value.end;
}

/* IDENTIFIED BY 'SECRET', PASSWORD 'SECRET' and Bearer SECRET. Returns where to go on. */
static const char *hide_after_keyword(const Masker *masker, Span previous, Span name, const char *end) {
    const char *p = skip_any(name.end, end, " (");
    if (p == name.end || p == end)
        return name.end;
    if (!(span_in(name, "by") && span_in(previous, "identified")) &&
        !(span_in(name, "password") && is_one_of(*p, QUOTES)) &&
        !(span_in(name, "bearer") && skip_name(p, end) - p >= MIN_BEARER_BYTES))
        return name.end;
    Span value = value_at(p, end, 0);
    hide(masker, value.start, value.end);
    return value.end;
}

static void scan_argument(const Masker *masker, Span argument) {
    Span previous = {argument.start, argument.start};
    for (const char *p = argument.start, *end = argument.end; p < end;) {
        Span name = {p, skip_name(p, end)};
        if (name.end == p) {
            p++;
            continue;
        }
        char lead = p > argument.start ? p[-1] : '\0';
        if (word_is_token(name))
            hide(masker, name.start, name.end);
        if (end - name.end >= 3 && memcmp(name.end, "://", 3) == 0) {
            hide_in_url(masker, name, name.end + 3, end);
            p = name.end;
            continue;
        }
        bool after_driver = lead == ':' && span_in(previous, "thin oci oci8");
        if (name.end < end && is_one_of(*name.end, ":/") && !span_in(name, "jdbc") &&
            (!lead || is_one_of(lead, SPACES QUOTES "=") || after_driver))
            hide_in_login(masker, name, end);

        p = hide_pair(masker, name, lead, end);
        if (p == name.end)
            p = hide_after_keyword(masker, previous, name, end);
        previous = name;
    }
}

static bool looks_like_option(Span word) {
    if (span_length(word) < 2 || word.start[0] != '-')
        return false;
    return word.start[1] == '-' || (span_length(word) == 2 && isalpha((unsigned char)word.start[1]));
}

static bool is_separator(Span word) {
    return span_in(word, "; | || & &&");
}

/* A container's 3306:3306 follows -p too. */
static bool is_port_mapping(Span word) {
    return skip_any(word.start, word.end, "0123456789.:") == word.end && memchr(word.start, ':', span_length(word));
}

static void hide_option_value(const Masker *masker, Command *command, const ProgramOption *option, Span value) {
    const char *sign = option->after ? memchr(value.start, option->after, span_length(value)) : NULL;
    if (sign)
        hide(masker, sign + 1, value.end);
    else if (!option->after && !is_port_mapping(value))
        hide(masker, value.start, value.end);
    if (option->once)
        command->program.end = command->program.start;
}

/* scott/SECRET, with or without userid= before it and @database after it. */
static void hide_oracle_login(const Masker *masker, Span word) {
    const char *user = word.start, *sign = skip_name(user, word.end);
    if (sign < word.end && *sign == '=' && span_in((Span){user, sign}, "userid target catalog auxiliary"))
        user = skip_any(sign + 1, word.end, QUOTES "\\");
    const char *slash = skip_any(skip_name(user, word.end), word.end, "#$");
    slash = skip_name(slash, word.end);
    if (slash == word.end || *slash != '/' || !isalpha((unsigned char)*user) || span_in(word, "*.sql"))
        return;
    const char *stop = slash + 1 < word.end && slash[1] == '"' ? closing_quote(slash + 1, word.end) : slash;
    stop = find_any(stop, word.end, SPACES);
    hide(masker, slash + 1, memrchr(slash, '@', stop - slash) ?: stop);
}

/* Any word may name the program, after sudo, timeout or `docker exec`, unless it is a user or a directory. */
static void note_program(Command *command, Span word) {
    Span name = {word.end, word.end};
    while (name.start > word.start && !is_one_of(name.start[-1], "/;|&(`"))
        name.start--;
    bool first = !command->previous.start;
    if (!first && name.start > word.start && name.start[-1] == '/' && !span_in((Span){word.start, name.start}, "*bin/"))
        return;
    if (first ? span_in(name, "login") : span_in(command->previous, "-u --user -user -g -group -name --name"))
        return;
    /* A later word is more likely a database or a host than another program. */
    if (program_is_known(name) && (span_length(command->program) == 0 || name.start > word.start))
        command->program = name;
}

/* A word that is all one NAME=value may have anything in its value. */
static void hide_assignment(const Masker *masker, Span word) {
    if (span_in(word, "--env=* --set=* --setenv=* --build-arg=* --from-literal=*"))
        word.start = find_any(word.start, word.end, "=") + 1;
    Span name = {word.start, skip_name(word.start, word.end)};
    if (name.end == word.end || *name.end != '=')
        return;
    Span value = {name.end + 1, word.end};
    if (span_length(value) > 1 && is_one_of(*value.start, QUOTES) && value.end[-1] == *value.start)
        value = (Span){value.start + 1, value.end - 1};
    if (!name_hides_value(name, value, masker->patterns))
        return;
    const char *stop = value.start;
    bool in_list = *name.start != '-' && value.start == name.end + 1 && islower((unsigned char)name.end[-1]);
    while (stop < value.end && !(in_list && at_next_pair(stop, value.end)))
        stop++;
    hide(masker, value.start, stop);
}

static bool follows_secret_name(const Masker *masker, const Command *command, Span word) {
    Span name = command->previous;
    if (span_length(name) == 0 || skip_name(name.start, name.end) != name.end)
        return false;
    return (*name.start == '-' || span_in(command->before_previous, "set")) &&
           name_hides_value(name, word, masker->patterns);
}

static void walk_script(const Masker *masker, Span script, unsigned depth);

static void walk_word(const Masker *masker, Command *command, Span word) {
    const ProgramOption *option = TAKE_PTR(command->pending);
    bool has_words = find_any(word.start, word.end, SPACES) < word.end;
    bool may_be_value = !looks_like_option(word) && !is_separator(word);
    Span value;

    if (option && may_be_value) {
        hide_option_value(masker, command, option, word);
    } else if (may_be_value && follows_secret_name(masker, command, word)) {
        hide(masker, word.start, word.end);
    } else if ((option = program_option_find(command->program, word, &value))) {
        if (span_length(value) > 0)
            hide_option_value(masker, command, option, value);
        else
            command->pending = option;
    } else {
        /* A rewritten title, or what follows a shell's -c, may start with an assignment and go on with a command. */
        if (!has_words || (command->previous.start && !span_in(command->previous, "-c -ec -lc -xc -exc -euc")))
            hide_assignment(masker, word);
        if (program_is_oracle(command->program))
            hide_oracle_login(masker, word);
        if (!has_words)
            note_program(command, word);
        else if (command->depth < MAX_NESTING)
            walk_script(masker, word, command->depth + 1);
    }
    command->before_previous = command->previous;
    command->previous = word;
}

/* Splits at spaces outside quotes. A quote that is never closed is an apostrophe. */
static void walk_script(const Masker *masker, Span script, unsigned depth) {
    Command command = {.depth = depth};
    for (const char *p = script.start, *end = script.end; (p = skip_any(p, end, SPACES)) < end;) {
        Span word = {p, p};
        for (; p < end && !is_one_of(*p, SPACES); p++)
            if (*p == '\\' && p + 1 < end)
                p++;
            else if (is_one_of(*p, QUOTES) && closing_quote(p, end) < end)
                p = closing_quote(p, end);
        word.end = p;

        bool last = is_separator(word) || p[-1] == ';' || (p < end && *p == '\n');
        word.end -= p[-1] == ';';
        if (span_length(word) > 1 && is_one_of(*word.start, QUOTES) &&
            closing_quote(word.start, word.end) == word.end - 1)
            word = (Span){word.start + 1, word.end - 1};
        if (!span_in(word, "\\\n"))
            walk_word(masker, &command, word);
        if (last)
            command = (Command){.depth = depth};
    }
}

void mask_cmdline(const char *arguments, size_t length, const Strings *patterns, Buffer *out) {
    AUTO(free) bool *secret = xcalloc(length, sizeof(bool));
    Masker masker = {arguments, secret, patterns};
    Command command = {0};
    for (const char *p = arguments; p < arguments + length; p += strlen(p) + 1) {
        Span argument = {p, p + strlen(p)};
        scan_argument(&masker, argument);
        walk_word(&masker, &command, argument);
    }

    for (size_t i = 0; i < length; i++)
        if (!secret[i])
            buffer_putc(out, arguments[i]);
        else if (i == 0 || !secret[i - 1])
            buffer_puts(out, MASK_TEXT);
}
