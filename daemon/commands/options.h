/* Command lines. A command lists its options in a table, and options_parse() does the rest with getopt_long().
 * Every function that takes part returns GO_ON, or the exit status once it has printed the help or an error. */
#pragma once

#include <getopt.h>
#include <sys/types.h>

#include "base/cleanup.h"
#include "commands/commands.h"

#define GO_ON (-1)

typedef struct Option Option;

/* One option as it was found on the command line. */
typedef struct OptionUse {
    const char *command;
    const Option *option;
    const char *value;   /* NULL if the option has none */
    const char *written; /* the value as the user typed it, for errors */
} OptionUse;

struct Option {
    const char *name;                  /* without the dashes */
    char letter;                       /* or 0 */
    int argument;                      /* no_argument or required_argument */
    int (*take)(const OptionUse *use); /* checks the value, and stores it in `target` */
    void *target;
    const char *complaint;      /* the error for a bad value, with one %s for that value */
    const char *const *choices; /* for option_choice(); ends with NULL */
    const char *implied;        /* the value that an option with no argument stands for */
    /* The shortest abbreviation that selects this option even if another name starts the same. Set it when a new
     * option would make an abbreviation ambiguous that users may have in their scripts. */
    const char *shortest;
};

typedef struct CommandSyntax {
    const char *help; /* printed for -h and --help, which need no row */
    const Option *options;
    size_t option_count;
    bool equals_after_letter; /* "-i=42" means "-i 42" */
} CommandSyntax;

/* The arguments that are not options. */
typedef struct Positionals {
    char **items;
    size_t count;
} Positionals;

/* Takes the options in the order given. With `ret_positionals` NULL, any other argument is an error. */
int options_parse(const CommandSyntax *syntax, int argc, char **argv, Positionals *ret_positionals);

/* Common values of Option.take, each with the type of its target. */
int option_flag(const OptionUse *use);   /* bool */
int option_text(const OptionUse *use);   /* const char * */
int option_pid(const OptionUse *use);    /* pid_t */
int option_engine(const OptionUse *use); /* EngineKind */
int option_choice(const OptionUse *use); /* an enum: the position in `choices` of the value, in any letter case */

/* Prints the option's complaint about its value. */
int option_refuse(const OptionUse *use);

/* For a command about one process: takes its id from the positionals unless `*pid` is set. An id is required unless
 * `tid` names a thread. */
int positionals_take_pid(const char *command, Positionals positionals, pid_t *pid, pid_t tid);

/* Prints one line that points to `kstacks COMMAND --help`. Returns EXIT_USAGE. */
int usage_error(const char *command, const char *format, ...) PRINTF_LIKE(2, 3);
/* Returns the exit status. */
int print_help(const char *text);
