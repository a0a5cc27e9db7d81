/* The waits of a report as tables of words, which the text and the page both show. Pure. */
#pragma once

#include "present/layout.h"
#include "report/report.h"

/* Each has its headings in the first row, or no rows at all. A column that is empty throughout has no heading. */

/* `*ret_remark` says how far the figures can be trusted. */
Table report_top_waits(const Report *report, size_t max_rows, const char **ret_remark);
/* Only if one of those is traced: estimates say no more than the top waits do. */
Table report_longest_waits(const Report *report, size_t max_rows);
