/* The name and the line of text of each kind of reading. Pure. */
#pragma once

#include "model/reading.h"

/* Sets the reading's name and text from its other members. */
void reading_describe(Reading *reading);
/* The first kind with this name, or READING_OTHER. */
ReadingKind reading_kind_from_name(const char *name);
