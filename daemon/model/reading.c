#include "model/reading.h"

#include "base/text.h"

Reading *readings_add(Readings *readings, ReadingKind kind, const char *subject) {
    Reading *reading = ARRAY_PUSH(readings->items, readings->count);
    *reading = (Reading){.kind = kind, .subject = xstrdup(subject)};
    return reading;
}

Reading *readings_add_copy(Readings *readings, const Reading *reading) {
    Reading *copy = readings_add(readings, reading->kind, reading->subject);
    copy->values = measurements_copy(&reading->values);
    missing_assign(&copy->missing, reading->missing);
    copy->time_mono = reading->time_mono;
    copy->label = xstrdup(reading->label);
    copy->driver_state = xstrdup(reading->driver_state);
    FOREACH(dependency, reading->dependencies, reading->dependency_count)
        reading_add_dependency(copy, dependency);
    copy->name = xstrdup(reading->name);
    copy->text = xstrdup(reading->text);
    return copy;
}

const Reading *readings_find(const Readings *readings, ReadingKind kind, const char *subject) {
    FOREACH(reading, readings->items, readings->count)
        if (reading->kind == kind && streq(reading->subject, subject))
            return reading;
    return NULL;
}

static void reading_done(Reading *reading) {
    free(reading->subject);
    measurements_done(&reading->values);
    missing_assign(&reading->missing, NOT_MISSING);
    free(reading->label);
    free(reading->driver_state);
    FOREACH(dependency, reading->dependencies, reading->dependency_count)
        free(dependency->name);
    free(reading->dependencies);
    free(reading->name);
    free(reading->text);
}

void readings_done(Readings *readings) {
    FOREACH(reading, readings->items, readings->count)
        reading_done(reading);
    free(readings->items);
    *readings = (Readings){0};
}

void reading_add_dependency(Reading *reading, const Dependency *dependency) {
    Dependency *copy = ARRAY_PUSH(reading->dependencies, reading->dependency_count);
    *copy = *dependency;
    copy->name = xstrdup(dependency->name);
}

/* Each struct goes as its bytes, and is followed by what its pointers lead to. */
void readings_pack(const Readings *readings, Buffer *out) {
    FOREACH(reading, readings->items, readings->count) {
        buffer_append(out, reading, sizeof(*reading));
        buffer_pack_string(out, reading->subject);
        buffer_pack_string(out, reading->label);
        buffer_pack_string(out, reading->driver_state);
        missing_pack(reading->missing, out);
        FOREACH(item, reading->values.items, reading->values.count)
            buffer_append(out, item, sizeof(*item));
        FOREACH(dependency, reading->dependencies, reading->dependency_count) {
            buffer_append(out, dependency, sizeof(*dependency));
            buffer_pack_string(out, dependency->name);
        }
    }
}

void readings_unpack(Cursor *cursor, Readings *readings) {
    for (Reading head; cursor_copy(cursor, &head, sizeof(head));) {
        Reading *reading = readings_add(readings, head.kind, cursor_string(cursor));
        reading->time_mono = head.time_mono;
        reading->label = xstrdup(cursor_string(cursor));
        reading->driver_state = xstrdup(cursor_string(cursor));
        missing_assign(&reading->missing, missing_unpack(cursor));

        Measurement item;
        for (size_t i = 0; i < head.values.count && cursor_copy(cursor, &item, sizeof(item)); i++)
            measurements_set(&reading->values, item.measure, item.value);
        Dependency dependency;
        for (size_t i = 0; i < head.dependency_count && cursor_copy(cursor, &dependency, sizeof(dependency)); i++) {
            dependency.name = (char *)cursor_string(cursor);
            reading_add_dependency(reading, &dependency);
        }
    }
}
