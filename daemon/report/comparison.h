/* One span against an earlier one: where more time is lost now, by cause, mount and unit. Pure. */
#pragma once

#include "present/outputs.h"
#include "report/report.h"
#include "store/format/json.h"

typedef enum Aspect {
    ASPECT_CAUSE,
    ASPECT_MOUNT,
    ASPECT_UNIT,
    ASPECT_COUNT,
} Aspect;

typedef struct ComparedSpan {
    const Report *report;
    usec_t recorded_us; /* summed over the hosts */
} ComparedSpan;

/* Lost time is the time blocked, and that spent waiting for a CPU. */
typedef struct LostTime {
    char *name; /* escaped */
    usec_t now_us, earlier_us;
    double expected_us; /* the earlier time, scaled to as much recording as there is now */
} LostTime;

typedef struct LostTimes {
    LostTime *items; /* the one that has grown most first */
    size_t count;
} LostTimes;

typedef struct Comparison {
    ComparedSpan now, earlier;
    LostTimes aspects[ASPECT_COUNT];
} Comparison;

/* It borrows the reports. Something must have been recorded in both. */
Comparison comparison_between(const Report *now, const Report *earlier);
void comparison_done(Comparison *comparison);
#define comparison_done_cleanup comparison_done

/* By a quarter, and by a second at least. */
bool lost_time_is_worse(const LostTime *lost);

void comparison_write_text(const Comparison *comparison, const TextStyle *style, Buffer *out);
json_t *encode_comparison(const Comparison *comparison);
