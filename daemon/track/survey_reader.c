#include "track/survey_reader.h"

#include "base/loop.h"
#include "probe/readers.h"

static void on_readings(const Readings *readings, void *userdata) {
    SurveyReader *reader = userdata;
    assert(readings->count == 1);
    bool is_first = survey_answer(reader->survey, readings->items);
    if ((--reader->under_way == 0 && reader->is_awaited) || is_first) {
        reader->no_news = 0;
        timer_arm(reader->wake_up, 0);
    }
}

static void fetch(const ReadingRequest *wanted, void *userdata) {
    SurveyReader *reader = userdata;
    ReadingRequest request = *wanted;
    AUTO(strings_done) Strings patterns = {0};
    if (request.kind == READING_ACTOR) {
        FOREACH(pattern, reader->settings->mask_patterns.items, reader->settings->mask_patterns.count)
            strings_add(&patterns, *pattern);
        request.mask_patterns = reader->settings->mask ? &patterns : NULL;
        request.trace_fd = actor_trace_map(reader->trace);
    }
    reader->under_way++;
    readers_fetch(reader->probes, &request, on_readings, reader);
}

void survey_reader_fetch(SurveyReader *reader, usec_t now_mono) {
    survey_fetch_due(reader->survey, now_mono, fetch, reader);
}
