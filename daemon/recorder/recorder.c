#include "recorder/recorder.h"

#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <systemd/sd-daemon.h>

#include "base/log.h"
#include "base/loop.h"
#include "diagnose/classify.h"
#include "recorder/incident_log.h"
#include "recorder/status.h"
#include "track/wait_events.h"
#include "track/enrichment.h"
#include "track/lapse.h"

#define LONGEST_SCAN_US (500 * MSEC)
#define HEARTBEAT_US MINUTE          /* between the lines in kstacks.log that say that somebody is looking */
#define RECENT_STATE_US (2 * MINUTE) /* after a longer absence, the same root cause is a new incident */
/* Stopping waits for stuck helpers at most the sum of these, which stays under 2 s with the spawner's own wait. */
#define STOP_PROBES_US (200 * MSEC)
#define STOP_LOG_US (1100 * MSEC)
#define STOP_OUTPUTS_US (200 * MSEC)

typedef struct Recorder {
    RecorderSetup setup;
    Settings settings;
    sd_event *event;
    sd_event_source *tick, *settled, *watchdog, *sources[4];
    struct utsname system;

    Waits *waits;
    Cases *cases;
    RecordWriter writer;
    Followup followup;
    IncidentLog incidents;
    Announcer announcer;
    Status status;
    Metrics metrics;

    Moment moment;          /* of the latest scan's start */
    usec_t time, time_mono; /* of the latest sample */
    usec_t due_mono, end_mono, heartbeat_mono;
    usec_t sampled_period_us; /* the period that the next sample was planned with */
    usec_t watchdog_us;
    unsigned scanning, running;
    bool overdue; /* a tick came during the scan */
    int scan_error, result;
} Recorder;

static void publish(Recorder *recorder, bool running) {
    Metrics *metrics = &recorder->metrics;
    PoolHealth probes = pool_health(recorder->setup.probes);
    LogPipelineHealth log = log_pipeline_health(recorder->writer.pipeline);
    metrics->time = recorder->time;
    metrics->period_us = recorder->settings.period_us;
    metrics->helpers = probes.helpers;
    metrics->helpers_stuck = probes.stuck;
    metrics->probe_timeouts = probes.timeouts;
    metrics->records_dropped = log.records_dropped;
    metrics->backlog_bytes = log.backlog_bytes;
    metrics->log_writable = log.writable;
    metrics->journal_dropped = recorder->announcer.journal.dropped + recorder->announcer.suppressed;
    memcpy(metrics->incidents_total, recorder->incidents.totals, sizeof(metrics->incidents_total));
    metrics->open_incidents = incident_log_open(&recorder->incidents);
    status_publish(&recorder->status, metrics, recorder->waits, recorder->cases, recorder->time_mono, running);
    incident_list_done(&metrics->open_incidents);
}

/* Draws the conclusions from the latest sample and from the probes so far. USEC_NEVER means that no more will come. */
static void settle(Recorder *recorder, usec_t now_mono) {
    cases_update(recorder->cases, recorder->waits, &recorder->settings, recorder->time, recorder->time_mono, now_mono);
    timer_arm(recorder->settled, USEC_NEVER);
    usec_t waits_mono =
        wait_log_write(&recorder->writer, recorder->waits, recorder->time, recorder->time_mono, now_mono);
    usec_t incidents_mono = incident_log_write(&recorder->incidents, now_mono);
    timer_arm(recorder->settled, MIN(waits_mono, incidents_mono));
    publish(recorder, now_mono != USEC_NEVER);
}

static int on_settled(sd_event_source *source, uint64_t due, void *userdata) {
    (void)source, (void)due;
    settle(userdata, clock_now(CLOCK_MONOTONIC));
    return 0;
}

static void count_sample(Recorder *recorder, const Sample *sample) {
    Metrics *metrics = &recorder->metrics;
    metrics->samples++;
    metrics->scan_us = usec_between(recorder->moment.mono, clock_now(CLOCK_MONOTONIC));
    metrics->counts = (SampleCounts){
        .threads = sample->threads, .running = sample->running, .blocked = sample->blocked, .omitted = sample->omitted};
    metrics->longest_wait_us = 0;
    FOREACH(task, sample->tasks.items, sample->tasks.count)
        metrics->counts.by_cause[(*task)->cause] += task_is_blocked(*task) && (*task)->state != 'R';
    for (const Wait *wait = waits_first(recorder->waits); wait; wait = wait->next) {
        if (wait->role != ROLE_BLOCKED || wait->ended || wait->slow)
            continue;
        metrics->counts.by_cause[CAUSE_KERNEL_SPIN] += wait->task->cause == CAUSE_KERNEL_SPIN;
        metrics->longest_wait_us = MAX(metrics->longest_wait_us, wait->task->waited_us);
    }

    bool heartbeat = sample->time_mono >= recorder->heartbeat_mono;
    record_writer_sample(&recorder->writer, sample->time, &metrics->counts, heartbeat);
    if (heartbeat) {
        recorder->heartbeat_mono = sample->time_mono + HEARTBEAT_US;
        /* Locked memory that a burst has left behind is of no use to anyone. */
        malloc_trim(0);
    }
}

static void on_sample(Sample *sample, void *userdata) {
    Recorder *recorder = userdata;
    recorder->scanning = 0;
    if (TAKE_VALUE(recorder->overdue, false) && recorder->running)
        timer_arm(recorder->tick, 0);
    recorder->time = sample->time;
    recorder->time_mono = sample->time_mono;

    FOREACH(task, sample->tasks.items, sample->tasks.count)
        classify_task(*task);
    waits_update(recorder->waits, sample);
    count_sample(recorder, sample);

    for (const Case *c = cases_first(recorder->cases); c; c = c->next)
        if (incident_is_warning(c->incident) && c->incident->resource.mount)
            unwinder_avoid(recorder->followup.unwinder, &c->incident->resource);
    wait_log_plan(recorder->waits, sample->time_mono);
    followup_start(&recorder->followup, sample);
    settle(recorder, clock_now(CLOCK_MONOTONIC));
}

static void note_lapse(Recorder *recorder, const Moment *now) {
    if (!recorder->moment.mono)
        return;
    Lapse lapse = timeline_lapse(&recorder->moment, now, recorder->sampled_period_us);
    recorder->metrics.samples_missed += lapse.missed_samples;
    if (lapse.step_us) {
        waits_shift_clock(recorder->waits, lapse.step_us);
        cases_shift_clock(recorder->cases, lapse.step_us);
        recorder->time += lapse.step_us;
        record_writer_remark(&recorder->writer, RECORD_NOTE, now->wall, "the clock was set %s by %s",
                             lapse.step_us > 0 ? "forward" : "back", format_duration(llabs(lapse.step_us)).text);
    }
    if (lapse.gap_reason)
        record_writer_gap(&recorder->writer, now->wall, lapse.gap_start, lapse.gap_end,
                          recorder->scan_error ? "the scan failed" : lapse.gap_reason);
}

static void scan(Recorder *recorder) {
    Moment now = {clock_now(CLOCK_REALTIME), clock_now(CLOCK_MONOTONIC), clock_now(CLOCK_BOOTTIME)};
    /* A failed scan is no look, so the gap is told when one works again. */
    if (!recorder->scan_error)
        note_lapse(recorder, &now);
    ScanOptions options = {
        .states = recorder->settings.capture.states,
        .sleep_is_stall = stack_sleep_is_stall,
        .holders = true,
        .deadline_mono = now.mono + MIN(recorder->settings.period_us / 2, LONGEST_SCAN_US),
    };
    Moment before = TAKE_VALUE(recorder->moment, now);
    recorder->scanning = 1;
    int r = engine_scan(recorder->setup.engine, &options, on_sample, recorder);
    if (r < 0 && r != recorder->scan_error)
        log_error_errno(r, "cannot scan the tasks");
    if (r < 0 || recorder->scan_error)
        recorder->moment = before;
    if (r < 0) {
        recorder->scanning = 0;
    } else {
        if (recorder->scan_error)
            note_lapse(recorder, &now);
        recorder->moment = now;
        recorder->sampled_period_us = recorder->settings.period_us;
    }
    recorder->scan_error = MIN(r, 0);
}

static int on_tick(sd_event_source *source, uint64_t due, void *userdata) {
    (void)due;
    Recorder *recorder = userdata;
    usec_t now_mono = clock_now(CLOCK_MONOTONIC);
    if (now_mono >= recorder->due_mono)
        recorder->due_mono = timeline_next_tick(recorder->due_mono, now_mono, recorder->settings.period_us);
    timer_arm(source, recorder->due_mono < recorder->end_mono ? recorder->due_mono : USEC_NEVER);
    if (recorder->scanning)
        recorder->overdue = true;
    else
        scan(recorder);
    return 0;
}

/* The watchdog follows the samples alone: a stalled disk is no reason for a restart. */
static int on_watchdog(sd_event_source *source, uint64_t due, void *userdata) {
    (void)due;
    Recorder *recorder = userdata;
    usec_t now_mono = clock_now(CLOCK_MONOTONIC);
    bool sampling = now_mono < recorder->time_mono + 2 * recorder->sampled_period_us + recorder->watchdog_us;
    bool sent = sampling && notify(&recorder->status.notifier, "WATCHDOG=1");
    timer_arm(source, now_mono + (sent ? recorder->watchdog_us / 4 : MIN(SEC, recorder->watchdog_us / 4)));
    return 0;
}

static void write_checkpoint(Recorder *recorder, CheckpointReason reason) {
    AUTO(task_list_done) TaskList waits = wait_log_open(recorder->waits);
    AUTO(incident_list_done) IncidentList incidents = incident_log_open(&recorder->incidents);
    recorder->writer.info.period_us = recorder->settings.period_us;
    recorder->writer.info.after_us = recorder->settings.after_us;
    /* A file is also cut at an eighth of the directory's limit. */
    const LogSettings *log = &recorder->settings.log;
    recorder->writer.checkpoint_bytes = MIN(log->max_file_bytes, log->max_total_bytes / 8) / 8;
    record_writer_checkpoint(&recorder->writer, clock_now(CLOCK_REALTIME), reason, &waits, &incidents);
}

static void on_need_checkpoint(void *userdata) {
    write_checkpoint(userdata, CHECKPOINT_NEW_FILE);
}

static void on_lost(usec_t start, usec_t end, uint64_t records, const char *reason, void *userdata) {
    AUTO(free)
    char *text =
        xasprintf("%llu record%s dropped: %s", (unsigned long long)records, records == 1 ? " was" : "s were", reason);
    record_writer_gap(&((Recorder *)userdata)->writer, clock_now(CLOCK_REALTIME), start, end, text);
}

static bool patterns_equal(const Patterns *a, const Patterns *b) {
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++)
        equal = streq(a->items[i], b->items[i]);
    return equal;
}

static void on_reloaded(const Settings *settings, const char *error, void *userdata) {
    Recorder *recorder = userdata;
    if (!settings) {
        log_warning("the configuration is not reloaded, and the old settings stay: %s", error);
        return;
    }
    AUTO(free) Settings *fresh = NEW(Settings);
    *fresh = *settings;
    const char *fixed = reload_keep_fixed(fresh, &recorder->settings);
    if (fixed)
        log_warning("a change of %s takes effect at the next restart", fixed);
    if (fresh->period_us != recorder->settings.period_us) {
        recorder->due_mono = clock_now(CLOCK_MONOTONIC);
        timer_arm(recorder->tick, recorder->due_mono);
    }

    const CaptureSettings *old = &recorder->settings.capture;
    if (fresh->capture.mask != old->mask || !patterns_equal(&fresh->capture.mask_patterns, &old->mask_patterns))
        followup_mask_again(&recorder->followup, recorder->cases);

    recorder->settings = *fresh;
    waits_configure(recorder->waits, fresh->after_us);
    details_configure(recorder->followup.details, &recorder->settings.capture);
    log_pipeline_configure(recorder->writer.pipeline, &recorder->settings.log);
    write_checkpoint(recorder, CHECKPOINT_RELOAD);
    log_notice("the configuration is reloaded");
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
    (void)source;
    Recorder *recorder = userdata;
    if (info->ssi_signo == SIGHUP)
        reload_start(recorder->setup.probes, recorder->setup.reload, on_reloaded, recorder);
    else
        recorder->running = 0;
    return 0;
}

static int on_spawner_gone(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    (void)fd, (void)events;
    Recorder *recorder = userdata;
    /* The process that would take this message off the sampler went with it. */
    log_redirect(NULL, NULL);
    recorder->result = log_error_errno(ECHILD, "the process that starts the helpers has died");
    recorder->running = 0;
    return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static int add_event_sources(Recorder *recorder) {
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
    sd_event_source **source = recorder->sources;
    int r = sd_event_add_io(recorder->event, source++, spawner_fd(pool_spawner(recorder->setup.probes)), EPOLLIN,
                            on_spawner_gone, recorder);
    for (size_t i = 0; r >= 0 && i < ELEMENTS(signals); i++, source++) {
        r = sd_event_add_signal(recorder->event, source, signals[i], on_signal, recorder);
        if (r >= 0)
            r = sd_event_source_set_priority(*source, SD_EVENT_PRIORITY_IMPORTANT - 1);
    }
    if (r < 0)
        return log_error_errno(r, "cannot set up the event loop");

    recorder->due_mono = recorder->time_mono = clock_now(CLOCK_MONOTONIC);
    recorder->end_mono = recorder->setup.duration_us ? recorder->due_mono + recorder->setup.duration_us : USEC_NEVER;
    timer_arm(recorder->tick, recorder->due_mono);
    if (sd_watchdog_enabled(false, &recorder->watchdog_us) > 0)
        timer_arm(recorder->watchdog, 0);
    return 0;
}

static void inherit(Recorder *recorder, const char *spool_path) {
    AUTO(state_done) State state = {0};
    if (state_load(spool_path, &state) < 0)
        return;
    waits_inherit(recorder->waits, state.waits, state.wait_count);
    cases_inherit(recorder->cases, state.incidents, state.incident_count,
                  clock_now(CLOCK_MONOTONIC) < state.time_mono + RECENT_STATE_US);
}

static void recorder_open(Recorder *recorder) {
    const RecorderSetup *setup = &recorder->setup;
    Spawner *spawner = pool_spawner(setup->probes);
    AUTO(free) char *spool_path = log_pipeline_spool_path(&recorder->settings.log);
    uint32_t run = (uint32_t)hash_u64(hash_u64(HASH_SEED, clock_now(CLOCK_REALTIME)), getpid());
    /* Early in a boot there may be no entropy yet, and the hash has to do. */
    if (getrandom(&recorder->writer.run, sizeof(run), GRND_NONBLOCK) != sizeof(run))
        recorder->writer.run = run;
    uname(&recorder->system);

    recorder->tick = timer_new(recorder->event, on_tick, recorder);
    recorder->settled = timer_new(recorder->event, on_settled, recorder);
    recorder->watchdog = timer_new(recorder->event, on_watchdog, recorder);
    recorder->waits = waits_new(recorder->settings.after_us);
    recorder->cases = cases_new(recorder->system.nodename, recorder->writer.run);
    inherit(recorder, spool_path);
    announcer_open(&recorder->announcer, recorder->event, spawner, &recorder->settings);
    status_open(&recorder->status, spawner, &recorder->settings, spool_path);

    recorder->metrics.engine = engine_name(setup->engine);
    recorder->sampled_period_us = recorder->settings.period_us;
    recorder->writer.info = (RunInfo){
        .host = recorder->system.nodename,
        .boot_id = recorder->status.here.boot_id,
        .kernel = recorder->system.release,
        .version = KSTACKS_VERSION,
        .engine = (char *)recorder->metrics.engine,
    };
    recorder->followup = (Followup){
        .probes = setup->probes,
        .symbols = setup->symbols,
        .waits = recorder->waits,
        .settings = &recorder->settings,
        .details = details_new(setup->probes, &recorder->settings.capture),
        .unwinder = unwinder_new(setup->probes, &(UnwindOptions){0}),
        .settled = recorder->settled,
    };
    recorder->incidents = (IncidentLog){
        .settings = &recorder->settings,
        .cases = recorder->cases,
        .writer = &recorder->writer,
        .announcer = &recorder->announcer,
        .probes = setup->probes,
        .settled = recorder->settled,
    };
}

static void recorder_close(Recorder *recorder) {
    notify(&recorder->status.notifier, "STOPPING=1");
    recorder->running = 0;
    timer_arm(recorder->tick, USEC_NEVER);
    usec_t deadline_mono = clock_now(CLOCK_MONOTONIC) + STOP_PROBES_US;
    loop_wait(recorder->event, &recorder->scanning, deadline_mono);
    loop_wait(recorder->event, &recorder->followup.fresh, deadline_mono);
    pool_cancel(recorder->setup.probes);
    unwinder_free(TAKE_PTR(recorder->followup.unwinder));
    if (recorder->metrics.samples > 0)
        settle(recorder, USEC_NEVER);

    AUTO(task_list_done) TaskList open_waits = wait_log_open(recorder->waits);
    record_writer_tasks(&recorder->writer, RECORD_STILL, recorder->time, &open_waits);
    unsigned unwritten = 0;
    for (const Wait *wait = waits_first(recorder->waits); wait; wait = wait->next)
        unwritten += !wait->log.written;
    if (unwritten > 0)
        record_writer_remark(&recorder->writer, RECORD_NOTE, recorder->time,
                             "the stop left no time to write %u new waits", unwritten);
    record_writer_remark(&recorder->writer, RECORD_STOP, clock_now(CLOCK_REALTIME), "after %llu samples",
                         (unsigned long long)recorder->metrics.samples);
    log_pipeline_close(recorder->writer.pipeline, deadline_mono + STOP_LOG_US);
    deadline_mono = MIN(clock_now(CLOCK_MONOTONIC), deadline_mono + STOP_LOG_US) + STOP_OUTPUTS_US;
    status_close(&recorder->status, deadline_mono);
    announcer_close(&recorder->announcer, deadline_mono);

    incident_log_done(&recorder->incidents);
    details_free(recorder->followup.details);
    cases_free(recorder->cases);
    waits_free(recorder->waits);
    FOREACH(source, recorder->sources, ELEMENTS(recorder->sources))
        sd_event_source_disable_unref(*source);
    sd_event_source_disable_unref(recorder->tick);
    sd_event_source_disable_unref(recorder->settled);
    sd_event_source_disable_unref(recorder->watchdog);
}

/* With all its code in memory, the sampler and every fork of it can run while the disk that holds them hangs. */
static void lock_memory(void) {
    tzset();
    malloc_trim(0);
    if (mlockall(MCL_CURRENT) < 0 || mlockall(MCL_FUTURE | MCL_ONFAULT) < 0)
        log_warning("cannot lock memory, so a stalled disk may stall the recorder: %s", strerror(errno));
}

int recorder_run(const RecorderSetup *setup) {
    AUTO(free) Recorder *recorder = NEW(Recorder);
    recorder->setup = *setup;
    recorder->settings = *setup->settings;
    recorder->event = pool_event(setup->probes);
    recorder->running = 1;
    int r = log_pipeline_new(recorder->event, pool_spawner(setup->probes), &recorder->settings.log,
                             &(LogPipelineEvents){on_need_checkpoint, on_lost, recorder}, &recorder->writer.pipeline);
    if (r < 0)
        return r;

    recorder_open(recorder);
    lock_memory();
    write_checkpoint(recorder, CHECKPOINT_START);
    recorder->result = add_event_sources(recorder);
    if (recorder->result == 0) {
        log_notice("recording every %s to %s, with the %s engine", format_duration(recorder->settings.period_us).text,
                   recorder->settings.log.directory, recorder->metrics.engine);
        r = loop_wait(recorder->event, &recorder->running, recorder->end_mono);
        if (r < 0 && r != -ETIMEDOUT)
            recorder->result = log_error_errno(r, "the event loop failed");
    }
    recorder_close(recorder);
    return recorder->result;
}
