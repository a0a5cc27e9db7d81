/* The readings of one thing, summed up: what its counters have gained of late, and how long they have stood still.
 * Pure. */
#pragma once

#include "model/reading.h"

#define SERIES_POINTS 10
#define SERIES_WATCHES 6

/* Zeroed, it is empty and ready. */
typedef struct Series {
    Readings latest; /* one at most */
    struct SeriesPoint {
        usec_t time_mono;
        Measurements totals;
    } points[SERIES_POINTS]; /* oldest first */
    size_t point_count;
    usec_t first_mono;
    struct SeriesMark {
        usec_t time_mono; /* since when the counter has had this value; 0 while nothing waits for it */
        double value;
    } marks[SERIES_WATCHES];
} Series;

/* Counters are summed over at least `span_us`, where the series goes back that far. */
void series_add(Series *series, const Reading *reading, usec_t span_us);
/* NULL while it is empty. */
const Reading *series_latest(const Series *series);
void series_done(Series *series);
