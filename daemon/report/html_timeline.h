/* The chart of the HTML report. Pure. */
#pragma once

#include "report/html_parts.h"

/* Blocked tasks by cause from `start` to `end`, a lane for each recording, or for those of `host` unless that is NULL.
 */
void html_timeline(Buffer *out, const Report *report, const char *host, usec_t start, usec_t end);
