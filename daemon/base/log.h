/* Messages about kstacks itself. A function logs an error or returns it, not both. */
#pragma once

#include <syslog.h>

#include "base/cleanup.h"

/* Writes "kstacks: MESSAGE" to stderr, which BLOCKS on its reader, unless redirected. Control characters are escaped.
 * A non-zero `error`, of either sign, appends its strerror(). Returns -abs(error). */
int log_message(int priority, int error, const char *format, ...) PRINTF_LIKE(3, 4);

#define log_error_errno(error, ...) log_message(LOG_ERR, error, __VA_ARGS__)
#define log_error(...) ((void)log_message(LOG_ERR, 0, __VA_ARGS__))
#define log_warning(...) ((void)log_message(LOG_WARNING, 0, __VA_ARGS__))
#define log_notice(...) ((void)log_message(LOG_NOTICE, 0, __VA_ARGS__))
/* Its arguments are evaluated only at the debug level. */
#define log_debug(...) (log_debug_is_on() ? (void)log_message(LOG_DEBUG, 0, __VA_ARGS__) : (void)0)

void log_set_debug(bool on);
bool log_debug_is_on(void);

/* The recorder sends messages to a queue, so that logging never blocks. NULL restores stderr. */
typedef void (*LogTarget)(int priority, const char *message, void *userdata);
void log_redirect(LogTarget target, void *userdata);
