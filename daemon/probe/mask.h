/* Takes the secrets out of a command line. Pure, and linear in its length. */
#pragma once

#include "base/text.h"

#define MASK_TEXT "***"

/* Appends `arguments`, each ended by a NUL as in /proc/PID/cmdline, with MASK_TEXT in place of each secret. A NUL must
 * also follow the last byte. `patterns` are shell patterns for more names of options and variables with secret values.
 */
void mask_cmdline(const char *arguments, size_t length, const Strings *patterns, Buffer *out);
