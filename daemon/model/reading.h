/* What a probe read of one node, or of the host, at one time. Code decides from the values; the text is made from them,
 * for people. Pure. */
#pragma once

#include <sys/types.h>

#include "base/clock.h"
#include "model/edge.h"
#include "model/measure.h"
#include "model/missing.h"

/* In the order in which they are shown. */
typedef enum ReadingKind {
    READING_DEVICE,
    READING_NFS,
    READING_FUSE,
    READING_FUSE_SERVER,
    READING_MESSAGE, /* of the kernel */
    READING_LOAD,
    READING_PRESSURE,
    READING_MEMORY,
    READING_VERSION,
    READING_OTHER, /* recorded by a later version */
} ReadingKind;

/* Something that the subject depends on: a device below it, or a process that serves it. */
typedef struct Dependency {
    char *name;
    pid_t pid;
    char state; /* as ps has it */
    Certainty certainty;
} Dependency;

/* It owns its strings. */
typedef struct Reading {
    ReadingKind kind;
    char *subject; /* "dm-3", "nas1:/export"; NULL for the host */
    Measurements values;
    Missing missing;

    /* A recording has these only as part of the text. */
    usec_t time_mono;
    char *label;        /* a device's path, a mount's options, the kernel's release or its message */
    char *driver_state; /* of a device, unless it is the usual one */
    Dependency *dependencies;
    size_t dependency_count;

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

void reading_add_dependency(Reading *reading, const Dependency *dependency);

static inline double reading_value(const Reading *reading, Measure measure) {
    return measurements_get(&reading->values, measure);
}

/* For the way from a helper. Unpacking adds to `readings`. */
void readings_pack(const Readings *readings, Buffer *out);
void readings_unpack(Cursor *cursor, Readings *readings);

/* What the host said about an incident at one moment. Every reading has its name and text. */
typedef struct HostEvidence {
    usec_t time;
    Readings readings;
} HostEvidence;
