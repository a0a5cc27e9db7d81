#include "report/report.h"

#include <inttypes.h>
#include <uthash.h>

#include "store/format/reader.h"

#define MAX_RUNS 50000
#define MAX_NOTES 20
#define MAX_PROBLEMS 1000
#define TIMELINE_STEPS 16384 /* for all recordings together */
#define MIN_TIMELINE_STEPS 64
#define DEFAULT_PERIOD_US (2 * SEC)

/* What has been read of a run, from its full or from its brief files. */
typedef struct Run {
    uint64_t key, first_seq, last_seq;
    usec_t last_time;
    bool has_holes;
    UT_hash_handle hh;
} Run;

/* The place in one recording's full files, or in its brief ones. */
typedef struct Place {
    Recording *recording;
    bool brief, is_stream, being_written;
    Run *run;
    uint32_t run_id;
    TallyRun tally_run;
    usec_t last_time, last_sample;
    usec_t skipped_until; /* the end of the files before the selected time */
    usec_t first_start;   /* of the first file that was read, if its name says */
    bool stopped, after_damage;
} Place;

typedef struct Reading {
    Report *report;
    ReportProgress progress;
    uint64_t done_bytes, total_bytes, notes_omitted;
    Run *runs;
    Place place;
} Reading;

void report_done(Report *report) {
    FOREACH(recording, report->recordings, report->recording_count) {
        record_done(&(Record){.info = recording->info});
        timeline_done(&recording->timeline);
    }
    FOREACH(coincidence, report->coincidences, report->coincidence_count) {
        free(coincidence->server);
        free(coincidence->stories);
    }
    free(report->coincidences);
    free(report->recordings);
    free(report->stories);
    free(report->stacks.items);
    gaps_done(&report->gaps);
    strings_done(&report->notes);
    strings_done(&report->problems);
    if (report->story_store)
        stories_free(report->story_store);
    if (report->tally)
        tally_free(report->tally);
    *report = (Report){0};
}

static void add_line(Strings *lines, size_t limit, char *line) {
    if (lines->count < limit)
        *ARRAY_PUSH(lines->items, lines->count) = line;
    else
        free(line);
}

static void add_gap(Reading *reading, usec_t start, usec_t end, const char *reason, bool inferred) {
    if (selection_has_span(reading->report->selection, MIN(start, end), MAX(start, end)))
        gaps_add(&reading->report->gaps, reading->place.recording->info.host, start, end, reason, inferred);
}

static uint64_t run_key(const Place *place, uint32_t id, bool brief) {
    return hash_u64(hash_u64(HASH_SEED, id), brief) ^ hash_string(HASH_SEED, place->recording->info.host);
}

static Run *find_run(const Reading *reading, uint32_t id, bool brief) {
    uint64_t key = run_key(&reading->place, id, brief);
    Run *run;
    HASH_FIND(hh, reading->runs, &key, sizeof(key), run);
    return run;
}

static void forget_oldest_run(Reading *reading) {
    Run *oldest = reading->runs;
    HASH_DEL(reading->runs, oldest);
    free(oldest);
}

static void update_story(const Task *task, void *stories) {
    stories_update_wait(stories, task);
}

static void end_run(Reading *reading, Outcome outcome) {
    Place *place = &reading->place;
    Report *report = reading->report;
    tally_end_run(report->tally, &place->tally_run, place->last_sample, update_story, report->story_store);
    stories_end_run(report->story_store, outcome);
}

static void leave_place(Reading *reading) {
    const Place *place = &reading->place;
    if (place->run && place->after_damage)
        add_gap(reading, place->last_time, place->last_time + place->recording->info.period_us,
                "damaged records, to the end of the recording", false);
    end_run(reading, place->being_written && !place->stopped ? OUTCOME_OPEN
                     : place->stopped                        ? OUTCOME_STOPPED
                     : place->after_damage                   ? OUTCOME_UNKNOWN
                                                             : OUTCOME_CUT);
}

static void lose_track(Reading *reading) {
    stories_lose_track(reading->report->story_store);
    tally_lose_track(reading->report->tally);
}

static const char *reason_between_runs(const Place *place, bool rebooted) {
    if (place->after_damage)
        return "damaged records";
    if (rebooted)
        return place->stopped ? "the machine was rebooted" : "the machine went down with no orderly stop";
    return place->stopped ? "the recorder was not running" : "the recorder ended with no orderly stop";
}

static void begin_run(Reading *reading, const Record *record) {
    Place *place = &reading->place;
    const char *boot_id = place->recording->info.boot_id;
    bool rebooted = boot_id && record->info.boot_id && !streq(boot_id, record->info.boot_id);
    if (place->run) {
        end_run(reading, rebooted ? OUTCOME_REBOOTED : place->stopped ? OUTCOME_STOPPED : OUTCOME_CUT);
        if (!place->brief)
            add_gap(reading, place->last_time, record->time, reason_between_runs(place, rebooted), false);
    } else if (place->after_damage && place->first_start && !place->brief) {
        add_gap(reading, place->first_start, record->time, "damaged records", false);
    } else if (place->skipped_until && !place->brief && streq(record->text, "start")) {
        add_gap(reading, place->skipped_until, record->time, "the recorder was not running", false);
    }

    place->tally_run.host = place->recording->info.host;
    place->tally_run.counted_until = place->last_sample;
    place->run_id = record->run;
    place->run = find_run(reading, record->run, place->brief);
    if (place->run)
        return;
    if (HASH_COUNT(reading->runs) >= MAX_RUNS)
        forget_oldest_run(reading);
    place->run = NEW(Run);
    *place->run = (Run){.key = run_key(place, record->run, place->brief), .first_seq = record->seq};
    HASH_ADD(hh, reading->runs, key, sizeof(uint64_t), place->run);
}

/* Follows the runs and their numbers. Returns false for a record that has been read before. The time counts too, so
 * that one number that damage has raised does not hide all the records after it. */
static bool follow_numbers(Reading *reading, const Record *record) {
    Place *place = &reading->place;
    bool same_run = place->run && place->run_id == record->run;
    const Run *known = same_run ? place->run : find_run(reading, record->run, place->brief);
    if (known && record->seq <= known->last_seq && record->time <= known->last_time)
        return false;

    if (!same_run) {
        begin_run(reading, record);
    } else if (place->brief ? place->after_damage : record->seq > place->run->last_seq + 1) {
        add_gap(reading, place->last_time, record->time,
                place->after_damage ? "damaged records" : "records are missing", !place->after_damage);
        place->run->has_holes = true;
        lose_track(reading);
    }
    place->run->last_seq = record->seq;
    place->run->last_time = place->last_time = record->time;
    place->stopped = record->type == RECORD_STOP;
    place->after_damage = false;
    return true;
}

/* Whether the full form of this brief record has been read. */
static bool was_read_in_full(const Reading *reading, const Record *record) {
    const Run *full = find_run(reading, record->run, false);
    return full && !full->has_holes && record->seq >= full->first_seq && record->seq <= full->last_seq;
}

static void take_run_info(Recording *recording, Record *record) {
    RunInfo old = recording->info;
    recording->info = record->info;
    /* The name stays where it is: gaps and sums point to it. */
    char *given = TAKE_VALUE(recording->info.host, old.host);
    old.host = given;
    record->info = old;
}

static void take_sample(Reading *reading, const Record *record) {
    const Selection *selection = reading->report->selection;
    Recording *recording = reading->place.recording;
    reading->place.last_sample = record->time;
    if (!selection_has_span(selection, record->time, record->time))
        return;
    recording->samples++;
    timeline_add(&recording->timeline, record->time, reading->place.tally_run.period_us, &record->counts,
                 selection->causes);
}

static void take_tasks(Reading *reading, const Record *record) {
    Report *report = reading->report;
    const TallyRun *run = &reading->place.tally_run;
    FOREACH(task, record->tasks.items, record->tasks.count) {
        if (record->type == RECORD_STILL || record->type == RECORD_END)
            tally_update(report->tally, run, *task, record->time, record->type == RECORD_END);
        else
            tally_open(report->tally, run, *task, record->time);
        stories_update_wait(report->story_store, *task);
    }
}

static void add_note(Reading *reading, usec_t time, const char *text) {
    Report *report = reading->report;
    if (!text || !selection_has_span(report->selection, time, time))
        return;
    reading->notes_omitted += report->notes.count >= MAX_NOTES;
    add_line(&report->notes, MAX_NOTES,
             xasprintf("%s at %s: %.500s", reading->place.recording->info.host, format_local_time(time).text, text));
}

static void take_content(Reading *reading, Record *record) {
    Report *report = reading->report;
    FOREACH(incident, record->incidents.items, record->incidents.count) {
        if (!(*incident)->host)
            (*incident)->host = xstrdup(reading->place.recording->info.host);
        stories_add(report->story_store, *incident, record->time);
    }
    take_tasks(reading, record);

    if (record->type == RECORD_SAMPLE)
        take_sample(reading, record);
    else if (record->type == RECORD_GAP && record->gap_start && record->gap_end)
        add_gap(reading, record->gap_start, record->gap_end, record->text ? record->text : "no reason given", false);
    else if (record->type == RECORD_NOTE)
        add_note(reading, record->time, record->text);
    if (record->type == RECORD_SAMPLE || record->brief)
        stories_advance(report->story_store, record->time);
}

static void take_record(Reading *reading, Record *record) {
    Place *place = &reading->place;
    Recording *recording = place->recording;
    reading->report->records++;
    /* A pipe could not be asked beforehand what it holds, and may mix both kinds of file. */
    if (place->is_stream && record->info.host && !recording->has_records)
        string_replace(&recording->info.host, record->info.host);
    recording->has_records = true;
    if (record->brief != place->brief && place->is_stream) {
        leave_place(reading);
        *place = (Place){.recording = recording, .brief = record->brief, .is_stream = true};
    }

    bool first = !place->run;
    if (!follow_numbers(reading, record))
        return;
    recording->has_full_files = recording->has_full_files || !place->brief;
    if (selection_has_span(reading->report->selection, record->time, record->time)) {
        recording->first = recording->first ? MIN(recording->first, record->time) : record->time;
        recording->last = MAX(recording->last, record->time);
    }
    if (record->type == RECORD_CHECKPOINT)
        take_run_info(recording, record);
    place->tally_run.period_us = recording->info.period_us ? recording->info.period_us : DEFAULT_PERIOD_US;
    if (first && record->tasks_omitted > 0) {
        AUTO(free)
        char *text =
            xasprintf("%u waits began before the first file that was read, and are not summed", record->tasks_omitted);
        add_note(reading, MAX(record->time, reading->report->selection->since), text);
    }
    if (!place->brief || !was_read_in_full(reading, record))
        take_content(reading, record);
}

static void note_problems(Reading *reading, const Source *source, const Reader *reader, int error) {
    Strings *problems = &reading->report->problems;
    const char *path = source->path;
    if (reader->oversized > 0)
        add_line(problems, MAX_PROBLEMS,
                 xasprintf("%s: skipped %" PRIu64 " past the limits of a record (a line of 4 MiB, nesting 16 deep, "
                           "200000 values)",
                           path, reader->oversized));
    if (reader->wide_frames > 0)
        add_line(problems, MAX_PROBLEMS,
                 xasprintf("%s: skipped %" PRIu64 " frame%s past the limit of %d MiB for a zstd window; "
                           "unpack the file with `zstd -d --long=31` first",
                           path, reader->wide_frames, reader->wide_frames == 1 ? "" : "s",
                           1 << (LINES_MAX_WINDOW_LOG - 20)));
    DiskFaults faults = lines_disk_faults(reader->lines);
    if (faults.bad_blocks > 0)
        add_line(problems, MAX_PROBLEMS,
                 xasprintf("%s: %" PRIu64 " block%s gave an I/O error; check the disk", path, faults.bad_blocks,
                           faults.bad_blocks == 1 ? "" : "s"));
    if (faults.mended_sectors > 0)
        add_line(problems, MAX_PROBLEMS,
                 xasprintf("%s: read %" PRIu64 " damaged sector%s from the file's parity; check the disk", path,
                           faults.mended_sectors, faults.mended_sectors == 1 ? "" : "s"));
    if (reader->damaged > 0 && reader->records > 0)
        add_line(problems, MAX_PROBLEMS,
                 xasprintf("%s: skipped damaged records in %" PRIu64 " place%s", path, reader->damaged,
                           reader->damaged == 1 ? "" : "s"));
    if (reader->damaged > 0 && reader->records == 0)
        add_line(problems, MAX_PROBLEMS, xasprintf("%s: not a recording of kstacks, or all of it is damaged", path));
    if (error < 0)
        add_line(problems, MAX_PROBLEMS, xasprintf("%s: stopped reading: %s", path, reader_strerror(error)));
    if (error < 0 && error != -EFBIG && error != -EBADMSG && error != -EPROTONOSUPPORT)
        reading->report->unreadable = true;
}

static void read_source(Reading *reading, const Source *source) {
    AUTO(close) int fd = source_open(source);
    /* The recorder may have deleted its oldest file meanwhile. Any other shows by the numbers that are missing. */
    if (fd == -ENOENT)
        return;
    AUTO(reader_done) Reader reader = reader_open(fd);
    reader.finished = source->rotated;
    if (source->rotated && !reading->place.first_start)
        reading->place.first_start = source->start;
    int r = fd;
    while (r >= 0) {
        AUTO(record_done) Record record = {0};
        r = reader_next(&reader, &record);
        reading->place.after_damage |= reader.after_damage;
        if (r <= 0)
            break;
        take_record(reading, &record);
        if (reading->progress && reader.records % 256 == 0)
            reading->progress(source->path, reading->done_bytes + lines_position(reader.lines), reading->total_bytes);
    }
    note_problems(reading, source, &reader, r);
    reading->place.after_damage |= r < 0;
    reading->place.being_written = reading->place.being_written || source->being_written;
}

/* A file after the selected time is needed only for the end of a gap or of an incident that began within it. */
static bool may_skip(Reading *reading, const Source *source) {
    const Selection *selection = reading->report->selection;
    Place *place = &reading->place;
    if (source->end < selection->since && !place->run) {
        place->skipped_until = MAX(place->skipped_until, source->end);
        return true;
    }
    return source->start > selection->until && place->last_time > selection->until &&
           !stories_open_since(reading->report->story_store, selection->until);
}

static void read_recording(Reading *reading, Recording *recording, const Source *sources, size_t count) {
    recording->info.host = xstrdup(sources->host ? sources->host : "");
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || sources[i].brief != sources[i - 1].brief)
            reading->place = (Place){.recording = recording, .brief = sources[i].brief, .is_stream = sources[i].stream};
        recording->goes_on = recording->goes_on || sources[i].being_written;
        recording->has_full_files = recording->has_full_files || (!sources[i].brief && !sources[i].stream);
        if (!may_skip(reading, &sources[i]))
            read_source(reading, &sources[i]);
        reading->done_bytes += sources[i].size;
        if (i + 1 == count || sources[i].brief != sources[i + 1].brief)
            leave_place(reading);
    }
}

/* The waits that the incidents' own tasks account for. */
static void tally_stories(Report *report) {
    static const Selection all = {.until = USEC_NEVER};
    tally_free(report->tally);
    report->tally = tally_new(&all);
    FOREACH(story, report->stories, report->story_count) {
        const Incident *incident = (*story)->incident;
        FOREACH(task, incident->tasks.items, incident->tasks.count) {
            if (!(*task)->since)
                continue;
            const TallyRun run = {.host = incident->host};
            tally_open(report->tally, &run, *task, (*task)->since + (*task)->waited_us);
            tally_end_run(report->tally, &run, 0, NULL, NULL);
        }
    }
}

static void note_omissions(Report *report, uint64_t notes_omitted) {
    uint64_t thinned = 0;
    FOREACH(story, report->stories, report->story_count)
        thinned += (*story)->detail != DETAIL_FULL;
    const struct {
        uint64_t count;
        const char *text;
    } omissions[] = {
        {notes_omitted, "more notes of the recorder are left out"},
        {thinned, "of the older incidents are shortened to save memory: --incident shows any of them in full"},
        {report->stories_omitted, "incidents before these are left out to save memory: --until shows them"},
        {report->gaps.omitted, "of the shortest gaps are left out"},
    };
    FOREACH(omission, omissions, ELEMENTS(omissions))
        if (omission->count > 0)
            add_line(&report->notes, SIZE_MAX, xasprintf("%" PRIu64 " %s", omission->count, omission->text));
}

static void finish(Report *report, uint64_t notes_omitted) {
    bool has_full_files = false;
    FOREACH(recording, report->recordings, report->recording_count) {
        report->samples += recording->samples;
        if (recording->first && (!report->first || recording->first < report->first))
            report->first = recording->first;
        report->last = MAX(report->last, recording->last);
        has_full_files = has_full_files || recording->has_full_files;
    }
    report->stories = stories_finish(report->story_store, &report->story_count, &report->stories_omitted);
    if (report->selection->incident || !has_full_files)
        tally_stories(report);
    report->stacks = tally_by_stack(report->tally);
    gaps_finish(&report->gaps);
    report_find_coincidences(report);
    note_omissions(report, notes_omitted);
}

static size_t files_of_recording(const Sources *sources, size_t first) {
    size_t count = 1;
    while (first + count < sources->count &&
           sources_same_recording(&sources->items[first], &sources->items[first + count]))
        count++;
    return count;
}

void report_read(Report *report, const Sources *sources, const Selection *selection, ReportProgress progress) {
    *report = (Report){.selection = selection, .story_store = stories_new(selection), .tally = tally_new(selection)};
    Reading reading = {.report = report, .progress = progress};
    FOREACH(source, sources->items, sources->count)
        reading.total_bytes += source->size;
    for (size_t i = 0; i < sources->count; i += files_of_recording(sources, i))
        report->recording_count++;

    Recording *recording = report->recordings = xcalloc(report->recording_count, sizeof(Recording));
    for (size_t i = 0, count; i < sources->count; i += count, recording++) {
        count = files_of_recording(sources, i);
        recording->timeline.max_steps = MAX(TIMELINE_STEPS / report->recording_count, MIN_TIMELINE_STEPS);
        read_recording(&reading, recording, &sources->items[i], count);
    }
    while (reading.runs)
        forget_oldest_run(&reading);
    finish(report, reading.notes_omitted);
}
