/* One incident's section of the HTML report. Pure. */
#pragma once

#include "report/html_parts.h"

void html_incident(Buffer *out, const Report *report, const ReportedIncident *reported, bool with_advice);
