/* The sections of the HTML report on how busy the hosts were, and on the selected processes. Pure. */
#pragma once

#include "report/html_parts.h"

void html_activity(Buffer *out, const Report *report);
