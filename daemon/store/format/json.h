/* jansson for the types of kstacks. A function that makes a value gives NULL for an unknown one, and json_put() leaves
 * NULL out. A function that reads one gives 0 or NULL for anything of the wrong type. Pure. */
#pragma once

#include <jansson.h>

#include "base/clock.h"
#include "base/text.h"

DEFINE_CLEANUP(json_t *, json_decref)

/* Takes over `value`. */
void json_put(json_t *object, const char *key, json_t *value);
/* Valid UTF-8 stays as it is, and any other byte becomes the text \xNN. */
json_t *json_text(const char *text);
json_t *json_texts(const Strings *texts);
/* For these three, 0 and false are unknown. */
json_t *json_time(usec_t time);
json_t *json_count(uint64_t count);
json_t *json_flag(bool flag);
/* An integer if it is a whole number. */
json_t *json_measured(double value);
/* The same, rounded to two decimals. It must not be negative. */
json_t *json_hundredths(double value);
json_t *json_or_null(json_t *value);

/* Appends `value` on one line of printable ASCII, and frees it. */
void json_print(json_t *value, Buffer *out);
/* For an array too long to build: prints an object that is not empty, with `key` as one more key, up to the opening
 * bracket of its array. The caller prints the items, and then "]}". */
void json_print_open(json_t *object, const char *key, Buffer *out);
void json_print_item(json_t *value, bool first, Buffer *out);

const char *json_get_text(const json_t *object, const char *key);
usec_t json_get_time(const json_t *object, const char *key);
uint64_t json_unsigned(const json_t *value, uint64_t limit);
/* At most INT_MAX, so that it suits ids and counts. */
unsigned json_get_count(const json_t *object, const char *key);
uint64_t json_get_u64(const json_t *object, const char *key);
#define MAX_SPAN_US (36500 * DAY)
usec_t json_get_span(const json_t *object, const char *key);
bool json_get_flag(const json_t *object, const char *key);
