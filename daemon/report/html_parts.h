/* The small pieces that all sections of the HTML report are made of. Pure. */
#pragma once

#include "present/layout.h"
#include "present/markup.h"
#include "report/report_formats.h"

/* <TAG class="CLASS">text</TAG>, with the text escaped. The class may be NULL. */
void html_element(Buffer *out, const char *tag, const char *class, const char *text);
/* The same, and empties `words`. */
void html_flush(Buffer *out, const char *tag, const char *class, Buffer *words);
/* Its first row has the headings. It frees the rows. */
void html_table(Buffer *out, Table *table, size_t code_column);
/* The cause's name beside its colour. */
void html_cause(Buffer *out, Cause cause);
/* Where `time` lies between `start` and `end`, from 0 to 100. */
double html_percent(usec_t time, usec_t start, usec_t end);
/* The id of an incident's section. */
void html_anchor(Buffer *out, const Incident *incident);

/* A labelled line. It empties `words`. */
void html_remark(Buffer *out, const char *label, Buffer *words);
/* The lines "Actor", "Evidence" and "Next". */
void html_advice(Buffer *out, const Incident *incident);
/* "warning" or "notice" */
const char *html_severity(const Incident *incident);
