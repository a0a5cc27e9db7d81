/* Pretend layers below the tasks of a World: readings that the test sets, with counters that grow at a rate. */
#pragma once

#include "diagnose/summary.h"
#include "world.h"

#define MAX_LAYERS 32
#define MIB (1024.0 * 1024)

typedef struct Layer {
    Readings one;
    Measurements rates; /* a second */
    unsigned times_read;
} Layer;

/* The same one each time. */
static inline Layer *layer(World *world, ReadingKind kind, const char *subject) {
    Layer *found = world->layers;
    while (found->one.count > 0 && !readings_find(&found->one, kind, subject))
        assert_true(++found < (Layer *)world->layers + MAX_LAYERS);
    if (found->one.count == 0)
        readings_add(&found->one, kind, subject)->time_mono = world->mono;
    return found;
}

static inline Layer *set(Layer *layer, Measure measure, double value) {
    reading_set(layer->one.items, measure, value);
    return layer;
}

static inline Layer *grow(Layer *layer, Measure counter, double rate) {
    measurements_set(&layer->rates, counter, rate);
    return set(layer, counter, reading_value(layer->one.items, counter));
}

static inline Layer *label(Layer *layer, const char *text) {
    string_replace(&layer->one.items->label, text);
    return layer;
}

static inline Dependency *lead_to(Layer *layer, Dependency dependency) {
    dependency.certainty = CERTAINTY_MEASURED;
    return reading_add_dependency(layer->one.items, &dependency);
}

/* An idle one. `mapped` and `lower` may be NULL. */
static inline Layer *device(World *world, const char *name, const char *mapped, const char *lower) {
    Layer *device = layer(world, READING_DEVICE, name);
    AUTO(free) char *path = mapped ? xasprintf("/dev/mapper/%s", mapped) : NULL;
    if (lower)
        lead_to(device, (Dependency){.name = (char *)lower});
    set(set(device, MEASURE_WRITES_IN_FLIGHT, 0), MEASURE_COMPLETED, 0);
    return label(set(device, MEASURE_WRITES, 0), path);
}

/* Writes of 64 KiB, with `depth` of them in flight all the time. */
static inline Layer *writing(Layer *device, double per_second, double depth) {
    grow(grow(device, MEASURE_COMPLETED, per_second), MEASURE_WRITES, per_second);
    grow(grow(device, MEASURE_WRITTEN_BYTES, per_second * 65536), MEASURE_BUSY_US, per_second > 0 ? depth * SEC : 0);
    return set(device, MEASURE_WRITES_IN_FLIGHT, depth);
}

static inline Layer *hung(Layer *device) {
    return writing(device, 0, 2);
}

static inline Task *on_device(Task *task, const char *mount, const char *name) {
    resource_assign(&task->resource, &(Resource){.mount = (char *)mount, .fstype = "ext4", .device = (char *)name});
    return task;
}

static inline Task *in_unit(Task *task, const char *unit) {
    task->unit = xstrdup(unit);
    task->cgroup = xasprintf("/system.slice/%s", unit);
    return task;
}

static inline void read_layers(World *world, const ReadingRequest *request, Readings *out) {
    Layer *found = layer(world, request->kind, request->subject);
    Reading *reading = found->one.items;
    double seconds = (double)(world->mono - TAKE_VALUE(reading->time_mono, world->mono)) / SEC;
    FOREACH(rate, found->rates.items, found->rates.count)
        reading_set(reading, rate->measure, reading_value(reading, rate->measure) + rate->value * seconds);
    found->times_read++;
    readings_add_copy(out, reading);
}

/* The names of the path, and the root's condition: "task1[1] /srv sda: no-completions" */
static inline void expect_path(const Incident *incident, const char *expected) {
    AUTO(buffer_done) Buffer text = {0};
    FOREACH(node, incident->path.items, incident->path.count)
        buffer_printf(&text, "%s%s", text.length > 0 ? " " : "", node->name);
    buffer_printf(&text, ": %s", condition_info(incident_root(incident)->condition)->name ?: "none");
    assert_string_equal(text.data, expected);
}

/* After long enough for any verdict. */
static inline const Incident *expect_verdict(World *world, IncidentKind kind, const char *path) {
    sample(world, 3 * AFTER_US / PERIOD_US);
    expect_path(the_incident(world), path);
    assert_int_equal(the_incident(world)->kind, kind);
    assert_int_equal(world->closed.count, 0);
    return the_incident(world);
}

static inline void expect_advice_has(const Incident *incident, const char *expected) {
    AUTO(buffer_done) Buffer advice = {0};
    incident_advise(incident, &advice);
    assert_string_equal(strstr(advice.data, expected) ? expected : advice.data, expected);
}

static inline int layers_set_up(void **state) {
    world_set_up(state);
    World *world = *state;
    world->layers = xcalloc(MAX_LAYERS, sizeof(Layer));
    world->read = read_layers;
    return 0;
}

static inline int layers_tear_down(void **state) {
    AUTO(free) Layer *layers = ((World *)*state)->layers;
    FOREACH(layer, layers, MAX_LAYERS) {
        readings_done(&layer->one);
        measurements_done(&layer->rates);
    }
    return world_tear_down(state);
}

#define LAYERS_TEST(name) cmocka_unit_test_setup_teardown(name, layers_set_up, layers_tear_down)
