/* A host's load, counts and pressure over time, in a bounded number of steps. Pure. */
#pragma once

#include "model/sample.h"

typedef enum Gauge {
    GAUGE_LOAD,
    GAUGE_RUNNING, /* in R, with a CPU or without */
    GAUGE_BLOCKED,
    GAUGE_PRESSURE, /* one for each Pressure, from here on */
    GAUGE_COUNT = GAUGE_PRESSURE + PRESSURE_COUNT,
} Gauge;

typedef struct GaugeSum {
    double sum, peak;
    usec_t span_us; /* for which it is known; 0 if it is not */
    usec_t peak_time;
} GaugeSum;

typedef struct ActivityStep {
    usec_t start, end; /* both 0 if no sample fell into it */
    GaugeSum gauges[GAUGE_COUNT];
} ActivityStep;

/* Zeroed but for `count`, it is empty and ready. */
typedef struct ActivitySeries {
    ActivityStep *steps; /* in order; NULL before the first sample */
    size_t count;
    usec_t origin, step_us;
    ActivityStep whole;
} ActivitySeries;

/* Samples may come in any order. */
void activity_series_add(ActivitySeries *series, usec_t time, usec_t period_us, const SampleCounts *counts);
/* The sum of the steps that touch this span. */
ActivityStep activity_series_between(const ActivitySeries *series, usec_t start, usec_t end);
void activity_series_done(ActivitySeries *series);

static inline double gauge_mean(const GaugeSum *gauge) {
    return gauge->span_us > 0 ? gauge->sum / (double)gauge->span_us : 0;
}

/* The time that the samples stand for. */
static inline usec_t activity_series_recorded(const ActivitySeries *series) {
    return series->whole.gauges[GAUGE_RUNNING].span_us;
}
