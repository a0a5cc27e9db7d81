/* What is known about where secrets stand in a command line. Pure. */
#pragma once

#include "base/word_list.h"

/* Whether the option, variable or key `name` makes a secret of `value`. Leading dashes do not matter. */
bool name_hides_value(Span name, Span value, const Strings *patterns);
/* Whether `word` has the shape of some service's access token. */
bool word_is_token(Span word);

/* A short option that takes a secret in some programs only. */
typedef struct ProgramOption {
    const char *programs; /* for span_in() */
    const char *option;
    bool attached, separate; /* -pSECRET, -p SECRET */
    char after;              /* if not 0, the secret is what follows this character: user:SECRET */
    bool once;               /* what follows belongs to another program */
} ProgramOption;

bool program_is_known(Span program);
/* Whether it takes Oracle's user/password. */
bool program_is_oracle(Span program);
/* The option of `program` that `word` gives, or NULL. `*ret_value` is what is attached to it, and may be empty. */
const ProgramOption *program_option_find(Span program, Span word, Span *ret_value);
