/* Takes the readings that a survey wants, through the probe helpers. Nothing here blocks. */
#pragma once

#include "diagnose/survey.h"
#include "helper/pool.h"
#include "probe/actor_trace.h"

/* It must stay in place until the pool is cancelled. */
typedef struct SurveyReader {
    Survey *survey;
    const CaptureSettings *settings;
    Pool *probes;
    const ActorTrace *trace; /* or NULL */
    sd_event_source
        *wake_up;    /* a timer of the owner's, armed when there is news that cannot wait for the next sample */
    bool is_awaited; /* a verdict is pending, so that the end of a batch of readings is news too */
    unsigned under_way;
    unsigned no_news; /* the owner may set it to 1, and wait for 0 */
} SurveyReader;

void survey_reader_fetch(SurveyReader *reader, usec_t now_mono);
