/* The numbers that a reading or a node carries. Their names are public. */
#pragma once

#include "base/buffer.h"

typedef enum Measure {
    /* The host. Pressure is in percent over 10 s. */
    MEASURE_LOAD_1,
    MEASURE_LOAD_5,
    MEASURE_LOAD_15,
    MEASURE_IO,
    MEASURE_IO_FULL,
    MEASURE_MEMORY,
    MEASURE_MEMORY_FULL,
    MEASURE_CPU,
    MEASURE_CPU_FULL,
    MEASURE_DIRTY_KIB,
    MEASURE_WRITEBACK_KIB,
    MEASURE_AVAILABLE_KIB,
    MEASURE_TAINT,
    MEASURE_NEXT_MESSAGE, /* the sequence number at which the kernel log is to be read on */
    /* A block device. */
    MEASURE_SUSPENDED,
    MEASURE_READS_IN_FLIGHT,
    MEASURE_WRITES_IN_FLIGHT,
    MEASURE_MEMBERS_MISSING,
    MEASURE_COMPLETED,
    /* A filesystem's client. */
    MEASURE_SENT,
    MEASURE_REPLIES,
    MEASURE_CONNECTS,
    MEASURE_TIMEOUTS,
    MEASURE_CONNECTION,
    MEASURE_WAITING,
    /* If present, the counters cover this span. Otherwise they are totals. */
    MEASURE_SPAN_US,
    MEASURE_COUNT,
} Measure;

typedef struct Measurement {
    Measure measure;
    double value;
} Measurement;

/* Zeroed, it is empty and ready. A measure that was not read is absent, which is not the same as 0. */
typedef struct Measurements {
    Measurement *items;
    size_t count;
} Measurements;

/* Leaves out a value that is negative, not a number, or too large to be a count. */
void measurements_set(Measurements *values, Measure measure, double value);
bool measurements_have(const Measurements *values, Measure measure);
/* 0 if it is absent. */
double measurements_get(const Measurements *values, Measure measure);
Measurements measurements_copy(const Measurements *values);
void measurements_done(Measurements *values);

/* Turns the counters of `values` into what they have gained since `before`, which was read `span_us` earlier. It leaves
 * them as totals if one has gone back, since they then belong to a new mount or device. */
void measurements_subtract(Measurements *values, const Measurements *before, uint64_t span_us);

const char *measure_name(Measure measure);
/* Returns 0 or -EINVAL. */
int measure_from_name(const char *name, Measure *ret);
