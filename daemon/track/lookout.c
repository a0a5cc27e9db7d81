#include "track/lookout.h"

#include "host/host_files.h"
#include "probe/read_cpu.h"

/* Of `incident.after`: how long a sleep, or what it leads to, must have lasted to be looked at. */
#define ROUND_DIVISOR 5
#define ROUNDS_APART 2 /* of those spans, between two looks at the sleepers */
#define GLANCE_US (200 * MSEC)
#define OVERLAP_US (20 * MSEC)
/* The scheduler's clocks may skip, and a sleeper be missed. */
#define FULL_ROUND_US (10 * MINUTE)

static usec_t round_us(const Lookout *lookout) {
    return lookout->mode == LOOKOUT_RECORD ? lookout->settings->after_us / ROUND_DIVISOR : GLANCE_US;
}

static void follow_settings(Lookout *lookout) {
    const Settings *settings = lookout->settings;
    bool records = lookout->mode == LOOKOUT_RECORD;
    lookout->sleepers.rules = (SleepRules){round_us(lookout), settings->after_us, lookout->mode == LOOKOUT_EXPLAIN};
    lookout->async.interval_us = round_us(lookout);
    lookout->starvation.span_us = records ? MAX(settings->after_us / 2, settings->period_us) : GLANCE_US;
}

Lookout *lookout_new(const Session *session, const Settings *settings, LookoutMode mode) {
    Pool *probes = session->probes;
    Lookout *lookout = NEW(Lookout);
    *lookout = (Lookout){
        .probes = probes,
        .settings = settings,
        .mode = mode,
        .sleepers = {.probes = probes, .pending = &lookout->pending, .one_shot = mode != LOOKOUT_RECORD},
        .async = {.probes = probes,
                  .pending = &lookout->pending,
                  .may_use_bpf = engine_kind(session->engine) == ENGINE_BPF},
        .starvation = {.one_shot = mode != LOOKOUT_RECORD},
    };
    return lookout;
}

void lookout_free(Lookout *lookout) {
    assert(lookout->pending == 0);
    sleep_watch_done(&lookout->sleepers);
    async_watch_done(&lookout->async);
    starvation_done(&lookout->starvation);
    thread_set_done(&lookout->listed);
    free(lookout);
}

static bool wants_blocked(const Lookout *lookout) {
    return lookout->settings->capture.states & STATE_D;
}

static ThreadSet list_threads(const Lookout *lookout) {
    ThreadSet threads = wants_blocked(lookout) ? sleep_watch_listed(&lookout->sleepers) : (ThreadSet){0};
    FOREACH(sleep, lookout->async.sleeps.items, wants_blocked(lookout) ? lookout->async.sleeps.count : 0)
        thread_set_add(&threads, sleep->thread);
    thread_set_sort(&threads);
    return threads;
}

/* Each round takes those that have come of age since the last, with some overlap. A scan that is later than that, or
 * fails, lets some of them grow too old unseen. So its round does not count as the last. */
static SleeperOptions plan_round(Lookout *lookout, usec_t now_mono) {
    usec_t least_us = round_us(lookout), since_us = now_mono - lookout->round_mono;
    if (lookout->mode != LOOKOUT_RECORD)
        return (SleeperOptions){0, lookout->mode == LOOKOUT_GLANCE && !lookout->first_mono ? USEC_NEVER : 0,
                                sleep_may_be_wait};
    lookout->round_due_mono = 0;
    if (lookout->round_mono && since_us < ROUNDS_APART * least_us * 7 / 8)
        return (SleeperOptions){0};
    lookout->round_mono = now_mono;
    if (!lookout->full_round_mono || now_mono >= lookout->full_round_mono + FULL_ROUND_US) {
        lookout->round_due_mono = USEC_NEVER;
        return (SleeperOptions){least_us, USEC_NEVER, sleep_may_be_wait};
    }
    usec_t span_us = now_mono - lookout->counted_round_mono, overlap_us = span_us / 4 + OVERLAP_US;
    lookout->round_due_mono = now_mono + overlap_us;
    return (SleeperOptions){least_us, least_us + span_us + overlap_us, sleep_may_be_wait};
}

static void end_round(Lookout *lookout) {
    if (clock_now(CLOCK_MONOTONIC) <= lookout->round_due_mono)
        lookout->counted_round_mono = lookout->round_mono;
    if (lookout->round_due_mono == USEC_NEVER)
        lookout->full_round_mono = lookout->round_mono;
}

void lookout_prepare(Lookout *lookout, const ThreadSet *more, ScanOptions *options) {
    follow_settings(lookout);
    thread_set_done(&lookout->listed);
    lookout->listed = list_threads(lookout);
    if (more) {
        thread_set_extend(&lookout->listed, more);
        thread_set_sort(&lookout->listed);
    }
    options->listed = &lookout->listed;
    if (wants_blocked(lookout))
        options->sleepers = plan_round(lookout, clock_now(CLOCK_MONOTONIC));
}

static int run_clues(Job *job) {
    AUTO(thread_set_done) ThreadSet threads = thread_set_unpack(&job->request);
    read_starvation_clues(HOST_ROOT, &threads, &job->reply);
    return 0;
}

static const JobKind clues_job = {.run = run_clues, .timeout_us = SEC};

static void on_clues(int result, Cursor *reply, void *userdata) {
    (void)result;
    Lookout *lookout = userdata;
    for (StarvationClue clue; cursor_copy(reply, &clue, sizeof(clue));)
        starvation_take_clue(&lookout->starvation, &clue);
    lookout->is_reading_clues = false;
    lookout->pending--;
}

/* The tasks of a throttled cgroup may be short-lived, so then each sample's are asked about. */
static void read_clues(Lookout *lookout, usec_t now_mono) {
    bool is_due = lookout->mode != LOOKOUT_RECORD || starvation_has_held_cgroup(&lookout->starvation) ||
                  now_mono >= lookout->clues_mono + round_us(lookout) * 7 / 8;
    AUTO(thread_set_done)
    ThreadSet suspects =
        is_due && !lookout->is_reading_clues ? starvation_suspects(&lookout->starvation) : (ThreadSet){0};
    if (suspects.count == 0)
        return;
    AUTO(buffer_done) Buffer request = {0};
    thread_set_pack(&suspects, &request);
    lookout->clues_mono = now_mono;
    lookout->is_reading_clues = true;
    lookout->pending++;
    pool_submit(
        lookout->probes,
        &(JobOrder){.kind = &clues_job, .target = 1, .request = &request, .on_reply = on_clues, .userdata = lookout});
}

void lookout_read(Lookout *lookout, const Sample *sample) {
    if (wants_blocked(lookout))
        async_watch_read(&lookout->async, sample);
    read_clues(lookout, sample->time_mono);
}

void lookout_take(Lookout *lookout, Sample *sample, const Waits *waits) {
    if (!lookout->first_mono)
        lookout->first_mono = sample->time_mono;
    starvation_mark(&lookout->starvation, sample);
    if (wants_blocked(lookout)) {
        end_round(lookout);
        sample->blocked += async_watch_mark(&lookout->async, sample);
        /* A glance has to look behind every blocked task at once, and sees later which of them have lasted. */
        bool is_first_look = !waits && sample->time_mono == lookout->first_mono;
        AUTO(troubles_done)
        Troubles troubles = troubles_find(sample, waits, waits ? 0 : sample->time_mono - lookout->first_mono,
                                          is_first_look ? 0 : round_us(lookout));
        sample->blocked += sleep_watch_take(&lookout->sleepers, sample, &troubles);
    }
    if (lookout->listed.count > 0 && lookout->mode != LOOKOUT_EXPLAIN)
        tasks_drop_bystanders(&sample->tasks, lookout->settings->capture.states & STATE_R);
    lookout_read(lookout, sample);
}

bool lookout_has_news(const Lookout *lookout) {
    AUTO(thread_set_done) ThreadSet threads = list_threads(lookout);
    return threads.count > 0 && (lookout->sleepers.has_news || !thread_set_covers(&lookout->listed, &threads));
}
