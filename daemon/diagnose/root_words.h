/* What is said about each condition of a root. The phrases are those of model/phrase.h. Pure. */
#pragma once

#include "model/node.h"

typedef struct RootWords {
    const char *headline; /* with a small first letter. That of a server follows its protocol */
    const char *reason;   /* a sentence more, or NULL */
    const char *caption;  /* beside its name in the tree */
    const char *evidence; /* or NULL */
    const char *next;
    const char *next_v1; /* under cgroup v1, if that differs */
} RootWords;

/* NULL for a node that has no condition. */
const RootWords *root_words(const Node *root);
/* Appends raw text. */
void root_words_fill(const char *phrase, const Node *root, Buffer *out);
