#include "commands/options.h"

#include "base/log.h"
#include "base/text.h"
#include "model/settings.h"

/* getopt_long() returns the letter of a short option, and for a long one this number plus its row in the table. */
#define FIRST_ROW 0x100

typedef struct GetoptTables {
    Buffer letters;
    struct option *names;
    size_t name_count;
} GetoptTables;

int usage_error(const char *command, const char *format, ...) {
    AUTO(buffer_done) Buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    log_error("%s (see 'kstacks %s%s--help')", buffer_string(&message), command, *command ? " " : "");
    return EXIT_USAGE;
}

int print_help(const char *text) {
    return fputs(text, stdout) < 0 || fflush(stdout) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void getopt_tables_cleanup(GetoptTables *tables) {
    buffer_done(&tables->letters);
    FOREACH(entry, tables->names, tables->name_count)
        free((char *)entry->name);
    free(tables->names);
}

static void getopt_tables_add(GetoptTables *tables, const Option *option, int row) {
    if (option->letter)
        buffer_printf(&tables->letters, "%c%s", option->letter, option->argument == required_argument ? ":" : "");
    /* getopt_long() prefers an exact match, so each reserved abbreviation becomes a name of its own. */
    for (size_t length = strlen(option->shortest ?: option->name); length <= strlen(option->name); length++)
        *ARRAY_PUSH(tables->names, tables->name_count) =
            (struct option){xstrndup(option->name, length), option->argument, NULL, FIRST_ROW + row};
}

static GetoptTables getopt_tables_make(const Option *options, size_t count) {
    GetoptTables tables = {0};
    /* The leading colon silences getopt_long(), and makes it return ':' for a missing value. */
    buffer_putc(&tables.letters, ':');
    for (size_t row = 0; row < count; row++)
        getopt_tables_add(&tables, &options[row], (int)row);
    getopt_tables_add(&tables, &(Option){.name = "help", .letter = 'h'}, (int)count);
    *ARRAY_PUSH(tables.names, tables.name_count) = (struct option){0};
    return tables;
}

static int report_getopt_error(int result, char **argv) {
    const char *word = argv[optind - 1];
    if (result == ':')
        return usage_error(argv[0], "%s needs a value", word);
    bool is_printable_letter = optopt > ' ' && optopt < 0x7f;
    if (is_printable_letter)
        return usage_error(argv[0], "unknown option -%c", optopt);
    return usage_error(argv[0], "unknown option %s", word);
}

static int take_result(const CommandSyntax *syntax, int result, char **argv) {
    if (result == '?' || result == ':')
        return report_getopt_error(result, argv);

    for (size_t row = 0; row < syntax->option_count; row++) {
        const Option *option = &syntax->options[row];
        if (result != option->letter && result != FIRST_ROW + (int)row)
            continue;
        const char *value = option->argument == required_argument ? optarg : option->implied;
        OptionUse use = {.command = argv[0], .option = option, .value = value, .written = value};
        if (syntax->equals_after_letter && value && *value == '=')
            use.value++;
        return option->take(&use);
    }
    /* The only valid option that has no row is --help. */
    return print_help(syntax->help);
}

int options_parse(const CommandSyntax *syntax, int argc, char **argv, Positionals *ret_positionals) {
    AUTO(getopt_tables) GetoptTables tables = getopt_tables_make(syntax->options, syntax->option_count);
    for (int result; (result = getopt_long(argc, argv, tables.letters.data, tables.names, NULL)) != -1;) {
        int status = take_result(syntax, result, argv);
        if (status != GO_ON)
            return status;
    }
    if (ret_positionals)
        *ret_positionals = (Positionals){argv + optind, argc - optind};
    else if (optind < argc)
        return usage_error(argv[0], "unexpected argument '%s'", argv[optind]);
    return GO_ON;
}

int option_refuse(const OptionUse *use) {
    return usage_error(use->command, use->option->complaint, use->written);
}

int option_flag(const OptionUse *use) {
    *(bool *)use->option->target = true;
    return GO_ON;
}

int option_text(const OptionUse *use) {
    *(const char **)use->option->target = use->value;
    return GO_ON;
}

int option_pid(const OptionUse *use) {
    return parse_pid(use->value, use->option->target) < 0 ? option_refuse(use) : GO_ON;
}

int option_engine(const OptionUse *use) {
    if (engine_kind_from_name(use->value, use->option->target) < 0)
        return usage_error(use->command, "'%s' is not an engine: auto, bpf or proc", use->written);
    return GO_ON;
}

int option_choice(const OptionUse *use) {
    const Option *option = use->option;
    for (unsigned i = 0; option->choices[i]; i++)
        if (strcasecmp(option->choices[i], use->value) == 0) {
            *(unsigned *)option->target = i;
            return GO_ON;
        }
    return option_refuse(use);
}

int positionals_take_pid(const char *command, Positionals positionals, pid_t *pid, pid_t tid) {
    size_t used = 0;
    if (positionals.count > 0 && !*pid) {
        if (parse_pid(positionals.items[0], pid) < 0)
            return usage_error(command, "'%s' is not a process id", positionals.items[0]);
        used = 1;
    }
    if (positionals.count > used)
        return usage_error(command, "one process at a time: '%s' is one argument too many", positionals.items[used]);
    if (!*pid && !tid)
        return usage_error(command, "a process id is needed");
    return GO_ON;
}
