/* Sentences with blanks for names and measurements, so that wording stands in tables. Pure.
 *
 *     "{data_percent}% of {data_bytes}[, see {detail}]"
 *
 * A blank is {name}, {detail} or the name of a measure. {'name} and {'detail} are quoted for a shell where they need
 * it. {?measure} needs a value and prints nothing. A part in square brackets is left out if one of its blanks has no
 * value; [this|that] gives the first that has them all. Parts do not nest. */
#pragma once

#include "model/measure.h"

typedef struct Blanks {
    const char *name, *detail;
    const Measurements *values;
} Blanks;

/* The names go in raw. A blank outside brackets that has no value becomes "?". */
void phrase_fill(const char *phrase, const Blanks *blanks, Buffer *out);
