/* The configuration: defaults, then the file, then the drop-ins beside it, then the command line. A function that fails
 * returns a negative errno, leaves `settings` as it was, and sets `*ret_error` to a line that the caller frees. */
#pragma once

#include "base/buffer.h"
#include "model/settings.h"

void config_defaults(Settings *settings);

/* Applies the file, then the *.conf files of "kstacks.conf.d" beside it and of "FILE.d". BLOCKS on their filesystem.
 * With `path` NULL it reads KSTACKS_CONFIG_FILE, which may be absent. The error has the file, the line, the key and
 * what is allowed. */
int config_load(const char *path, Settings *settings, char **ret_error);

/* The same for the content of one file, which errors call `name`. */
int config_parse(const char *name, const char *text, size_t length, Settings *settings, char **ret_error);

/* Sets one key from a command-line value. A relative path counts from the working directory, so call it in the process
 * that the user started. The error has the value and what is allowed. */
int config_set(Settings *settings, const char *section, const char *key, const char *value, char **ret_error);

/* Appends every key with its value, in the form of a configuration file. */
void config_format(const Settings *settings, Buffer *out);
