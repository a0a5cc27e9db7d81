#include "store/format/json.h"

#include <float.h>
#include <limits.h>

void json_put(json_t *object, const char *key, json_t *value) {
    if (value)
        json_object_set_new_nocheck(object, key, value);
}

json_t *json_text(const char *text) {
    json_t *value = json_string(text);
    if (value || !text)
        return value;
    AUTO(buffer_done) Buffer valid = {0};
    text_make_utf8(&valid, text);
    return json_string(buffer_string(&valid));
}

json_t *json_texts(const Strings *texts) {
    json_t *array = json_array();
    FOREACH(text, texts->items, texts->count)
        json_array_append_new(array, json_text(*text));
    return array;
}

json_t *json_time(usec_t time) {
    return time ? json_string_nocheck(format_rfc3339(time).text) : NULL;
}

json_t *json_count(uint64_t count) {
    return count ? json_integer((json_int_t)MIN(count, INT64_MAX)) : NULL;
}

json_t *json_flag(bool flag) {
    return flag ? json_true() : NULL;
}

json_t *json_measured(double value) {
    json_int_t whole = (json_int_t)value;
    return (double)whole == value ? json_integer(whole) : json_real(value);
}

json_t *json_hundredths(double value) {
    return json_measured((double)(uint64_t)(value * 100 + 0.5) / 100);
}

json_t *json_or_null(json_t *value) {
    return value ? value : json_null();
}

/* DEL is the one control character that jansson leaves raw. */
static int append_printable(const char *data, size_t size, void *out) {
    for (const char *del; (del = memchr(data, 0x7f, size)); size -= del + 1 - data, data = del + 1) {
        buffer_append(out, data, del - data);
        buffer_puts(out, "\\u007F");
    }
    buffer_append(out, data, size);
    return 0;
}

void json_print(json_t *value, Buffer *out) {
    json_dump_callback(value, append_printable, out,
                       JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(DBL_DIG));
    json_decref(value);
}

void json_print_open(json_t *object, const char *key, Buffer *out) {
    json_print(object, out);
    buffer_truncate(out, out->length - 1);
    buffer_printf(out, ",\"%s\":[", key);
}

void json_print_item(json_t *value, bool first, Buffer *out) {
    buffer_puts(out, first ? "" : ",");
    json_print(value, out);
}

const char *json_get_text(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

usec_t json_get_time(const json_t *object, const char *key) {
    const char *text = json_get_text(object, key);
    usec_t time = 0;
    return text && parse_rfc3339(text, &time) >= 0 ? time : 0;
}

uint64_t json_unsigned(const json_t *value, uint64_t limit) {
    json_int_t number = json_integer_value(value);
    return number > 0 && (uint64_t)number <= limit ? (uint64_t)number : 0;
}

unsigned json_get_count(const json_t *object, const char *key) {
    return (unsigned)json_unsigned(json_object_get(object, key), INT_MAX);
}

uint64_t json_get_u64(const json_t *object, const char *key) {
    return json_unsigned(json_object_get(object, key), INT64_MAX);
}

usec_t json_get_span(const json_t *object, const char *key) {
    return json_unsigned(json_object_get(object, key), MAX_SPAN_US);
}

bool json_get_flag(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}
