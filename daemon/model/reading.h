/* What a probe read of one node, or of the host, at one time. Code decides from the values; the text is made from them,
 * for people. Pure. */
#pragma once

#include <sys/types.h>

#include "base/clock.h"
#include "model/actor.h"
#include "model/edge.h"
#include "model/measure.h"
#include "model/missing.h"

/* In the order in which they are shown. */
typedef enum ReadingKind {
    READING_DEVICE,
    READING_MAP, /* the status of a device-mapper device */
    READING_BACKING_FILE,
    READING_NBD_SERVER,
    READING_NFS,
    READING_CONNECTION,
    READING_NFS_CALLS,
    READING_FUSE,
    READING_FUSE_SERVER,
    READING_PROCESS,
    READING_IO_LIMITS,
    READING_MEMORY_LIMIT,
    READING_CPU_LIMIT,
    READING_CPU_USERS,
    READING_SWAP,
    READING_SUSPECTS,
    READING_IO_USERS,
    READING_ACTOR,
    READING_MESSAGE, /* of the kernel */
    READING_LOAD,
    READING_PRESSURE,
    READING_MEMORY,
    READING_VERSION,
    READING_OTHER, /* recorded by a later version */
} ReadingKind;

/* Something that the subject leads to: a device or a filesystem below it, a process that serves or uses it, a cgroup
 * with a limit on it. In a reading it owns its strings. */
typedef struct Dependency {
    char *name; /* NULL for a filesystem */
    pid_t pid;
    char state; /* as ps has it */
    Certainty certainty;
    char *detail; /* a process's unit or else its cgroup; the file that holds a cgroup's limit */
    Resource resource;
    Measurements values;
    usec_t seen_mono; /* the latest reading that had it, or for a suspect that saw it at work; else 0 */
} Dependency;

/* It owns its strings. */
typedef struct Reading {
    ReadingKind kind;
    char *subject; /* "dm-3", "nas1:/export"; NULL for the host */
    Measurements values;
    Missing missing;

    /* A recording has these only as part of the text. */
    usec_t time_mono;
    char *label; /* a device's path, a mount's options, a call, a directory, the kernel's release or its message */
    char *driver_state; /* of a device, unless it is the usual one */
    Dependency *dependencies;
    size_t dependency_count;
    Actor actor;

    char *name, *text; /* "load" and "41.20 12.90 4.40"; NULL until reading_describe() */
} Reading;

typedef struct Readings {
    Reading *items;
    size_t count;
} Readings;

/* The new reading lasts until the next is added. */
NEVER_NULL Reading *readings_add(Readings *readings, ReadingKind kind, const char *subject);
Reading *readings_add_copy(Readings *readings, const Reading *reading);
const Reading *readings_find(const Readings *readings, ReadingKind kind, const char *subject);
void readings_done(Readings *readings);
#define readings_done_cleanup readings_done

/* Adds a copy, which lasts until the next is added. */
Dependency *reading_add_dependency(Reading *reading, const Dependency *dependency);

static inline bool reading_has(const Reading *reading, Measure measure) {
    return measurements_have(&reading->values, measure);
}

static inline void reading_set(Reading *reading, Measure measure, double value) {
    measurements_set(&reading->values, measure, value);
}

static inline double reading_value(const Reading *reading, Measure measure) {
    return measurements_get(&reading->values, measure);
}

/* What a counter has gained of late; 0 while only its total is known. */
static inline double reading_gain(const Reading *reading, Measure measure) {
    return reading_has(reading, MEASURE_SPAN_US) ? reading_value(reading, measure) : 0;
}

/* Of a block device. */
static inline bool reading_has_requests(const Reading *reading) {
    return reading_value(reading, MEASURE_READS_IN_FLIGHT) + reading_value(reading, MEASURE_WRITES_IN_FLIGHT) +
               reading_value(reading, MEASURE_WAITING) >
           0;
}

/* Whether a block device has requests, is suspended or resyncs, or is unwell by its driver's word. */
bool reading_shows_busy_device(const Reading *reading);

/* For the way from a helper. Unpacking adds to `readings`. */
void readings_pack(const Readings *readings, Buffer *out);
void readings_unpack(Cursor *cursor, Readings *readings);

/* What the host said about an incident at one moment. Every reading has its name and text. */
typedef struct HostEvidence {
    usec_t time;
    Readings readings;
} HostEvidence;
