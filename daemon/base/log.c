#include "base/log.h"

#include <stdarg.h>
#include <string.h>

#include "base/text.h"

static LogTarget redirected;
static void *redirected_userdata;
static bool debug_is_on;

void log_set_debug(bool on) {
    debug_is_on = on;
}

bool log_debug_is_on(void) {
    return debug_is_on;
}

void log_redirect(LogTarget target, void *userdata) {
    redirected = target;
    redirected_userdata = userdata;
}

int log_message(int priority, int error, const char *format, ...) {
    AUTO(buffer_done) Buffer raw = {0}, clean = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&raw, format, arguments);
    va_end(arguments);
    if (error)
        buffer_printf(&raw, ": %s", strerror(abs(error)));
    text_escape(&clean, buffer_string(&raw));

    if (redirected)
        redirected(priority, buffer_string(&clean), redirected_userdata);
    else
        fprintf(stderr, "kstacks: %s\n", buffer_string(&clean));
    return -abs(error);
}
