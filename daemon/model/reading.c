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
    actor_assign(&copy->actor, &reading->actor);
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
    FOREACH(dependency, reading->dependencies, reading->dependency_count) {
        free(dependency->name);
        free(dependency->detail);
        resource_done(&dependency->resource);
        measurements_done(&dependency->values);
    }
    actor_done(&reading->actor);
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

Dependency *reading_add_dependency(Reading *reading, const Dependency *dependency) {
    Dependency *copy = ARRAY_PUSH(reading->dependencies, reading->dependency_count);
    *copy = *dependency;
    copy->name = xstrdup(dependency->name);
    copy->detail = xstrdup(dependency->detail);
    copy->resource = (Resource){0};
    resource_assign(&copy->resource, &dependency->resource);
    copy->values = measurements_copy(&dependency->values);
    return copy;
}

bool reading_shows_busy_device(const Reading *reading) {
    static const Measure signs[] = {MEASURE_SUSPENDED, MEASURE_MEMBERS_MISSING, MEASURE_SYNCING};
    FOREACH(sign, signs, ELEMENTS(signs))
        if (reading_value(reading, *sign) > 0)
            return true;
    return reading_has_requests(reading) || reading->driver_state;
}

static void pack_values(const Measurements *values, Buffer *out) {
    FOREACH(item, values->items, values->count)
        buffer_append(out, item, sizeof(*item));
}

static void unpack_values(Cursor *cursor, size_t count, Measurements *values) {
    Measurement item;
    for (size_t i = 0; i < count && cursor_copy(cursor, &item, sizeof(item)); i++)
        measurements_set(values, item.measure, item.value);
}

/* Each struct goes as its bytes, and is followed by what its pointers lead to. */
void readings_pack(const Readings *readings, Buffer *out) {
    FOREACH(reading, readings->items, readings->count) {
        buffer_append(out, reading, sizeof(*reading));
        buffer_pack_string(out, reading->subject);
        buffer_pack_string(out, reading->label);
        buffer_pack_string(out, reading->driver_state);
        missing_pack(reading->missing, out);
        actor_pack(&reading->actor, out);
        pack_values(&reading->values, out);
        FOREACH(dependency, reading->dependencies, reading->dependency_count) {
            buffer_append(out, dependency, sizeof(*dependency));
            buffer_pack_string(out, dependency->name);
            buffer_pack_string(out, dependency->detail);
            resource_pack(&dependency->resource, out);
            pack_values(&dependency->values, out);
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
        reading->actor = actor_unpack(cursor);
        unpack_values(cursor, head.values.count, &reading->values);

        Dependency dependency;
        for (size_t i = 0; i < head.dependency_count && cursor_copy(cursor, &dependency, sizeof(dependency)); i++) {
            size_t count = TAKE_VALUE(dependency.values, (Measurements){0}).count;
            dependency.name = (char *)cursor_string(cursor);
            dependency.detail = (char *)cursor_string(cursor);
            dependency.resource = resource_unpack(cursor);
            unpack_values(cursor, count, &reading_add_dependency(reading, &dependency)->values);
        }
    }
}
