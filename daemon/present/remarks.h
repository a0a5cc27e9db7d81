/* The labelled lines below an incident's tree: the actor, the evidence and what to do. Names are escaped as
 * text_escape() does. Pure. */
#pragma once

#include "model/incident.h"

typedef struct Remark {
    const char *label;
    void (*words)(Buffer *out, const Incident *incident); /* appends nothing if there is nothing to say */
} Remark;

#define REMARK_COUNT 3
/* In the order in which they are shown. */
extern const Remark incident_remarks[REMARK_COUNT];

/* "thaw it: fsfreeze -u /srv; kill -9 does not end these waits" */
void words_next(Buffer *out, const Incident *incident);
