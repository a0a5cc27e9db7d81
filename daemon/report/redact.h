/* Replaces what names a site with stand-ins, so that a report can leave it. Pure. */
#pragma once

#include "report/report.h"

/* Gives a name's number. The same name must give the same, and nobody without the key should be able to tell which. */
typedef uint32_t (*NameCipher)(const char *name);

/* Replaces host names, user names, addresses, arguments and paths, wherever the report has them: "host-3fa29c",
 * "/mnt/path-91b0e4". Programs, services, functions and the kernel's own names stay. */
void report_redact(Report *report, NameCipher cipher);
