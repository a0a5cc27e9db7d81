#include "model/measure.h"

#include "base/text.h"

#define MAX_VALUE 0x1p62

static const struct {
    const char *name;
    bool is_counter; /* it only ever grows */
} measures[MEASURE_COUNT] = {
    [MEASURE_LOAD_1] = {"1m", false},
    [MEASURE_LOAD_5] = {"5m", false},
    [MEASURE_LOAD_15] = {"15m", false},
    [MEASURE_IO] = {"io", false},
    [MEASURE_IO_FULL] = {"io_full", false},
    [MEASURE_MEMORY] = {"memory", false},
    [MEASURE_MEMORY_FULL] = {"memory_full", false},
    [MEASURE_CPU] = {"cpu", false},
    [MEASURE_CPU_FULL] = {"cpu_full", false},
    [MEASURE_DIRTY_KIB] = {"dirty_kib", false},
    [MEASURE_WRITEBACK_KIB] = {"writeback_kib", false},
    [MEASURE_AVAILABLE_KIB] = {"available_kib", false},
    [MEASURE_TAINT] = {"taint", false},
    [MEASURE_NEXT_MESSAGE] = {"next_message", false},
    [MEASURE_SUSPENDED] = {"suspended", false},
    [MEASURE_READS_IN_FLIGHT] = {"reads_in_flight", false},
    [MEASURE_WRITES_IN_FLIGHT] = {"writes_in_flight", false},
    [MEASURE_MEMBERS_MISSING] = {"members_missing", false},
    [MEASURE_COMPLETED] = {"completed", true},
    [MEASURE_SENT] = {"sent", true},
    [MEASURE_REPLIES] = {"replies", true},
    [MEASURE_CONNECTS] = {"connects", true},
    [MEASURE_TIMEOUTS] = {"timeouts", true},
    [MEASURE_CONNECTION] = {"connection", false},
    [MEASURE_WAITING] = {"waiting", false},
    [MEASURE_SPAN_US] = {"span_us", false},
};

static Measurement *find(const Measurements *values, Measure measure) {
    FOREACH(item, values->items, values->count)
        if (item->measure == measure)
            return item;
    return NULL;
}

void measurements_set(Measurements *values, Measure measure, double value) {
    if (!(value >= 0 && value <= MAX_VALUE))
        return;
    Measurement *item = find(values, measure) ?: ARRAY_PUSH(values->items, values->count);
    *item = (Measurement){measure, value};
}

bool measurements_have(const Measurements *values, Measure measure) {
    return find(values, measure);
}

double measurements_get(const Measurements *values, Measure measure) {
    const Measurement *item = find(values, measure);
    return item ? item->value : 0;
}

Measurements measurements_copy(const Measurements *values) {
    Measurements copy = {0};
    FOREACH(item, values->items, values->count)
        *ARRAY_PUSH(copy.items, copy.count) = *item;
    return copy;
}

void measurements_done(Measurements *values) {
    free(values->items);
    *values = (Measurements){0};
}

void measurements_subtract(Measurements *values, const Measurements *before, uint64_t span_us) {
    bool has_counters = false;
    FOREACH(item, values->items, values->count) {
        if (!measures[item->measure].is_counter)
            continue;
        const Measurement *earlier = find(before, item->measure);
        if (!earlier || earlier->value > item->value)
            return;
        has_counters = true;
    }
    if (!has_counters)
        return;

    FOREACH(item, values->items, values->count)
        if (measures[item->measure].is_counter)
            item->value -= measurements_get(before, item->measure);
    measurements_set(values, MEASURE_SPAN_US, (double)span_us);
}

const char *measure_name(Measure measure) {
    return measures[measure].name;
}

int measure_from_name(const char *name, Measure *ret) {
    for (Measure measure = 0; measure < MEASURE_COUNT; measure++)
        if (streq(measures[measure].name, name)) {
            *ret = measure;
            return 0;
        }
    return -EINVAL;
}
