/* The sampler is the hub: only it feeds the writer, so the order of records is decided here alone.
 *
 *     append ──> queue ──────────────────────> writer ──> log files
 *                  └──> spooler ──> replay ──────┘
 *
 * An entry stays in the queue until one of the two has taken it. Once the spool holds anything, the writer gets nothing
 * from the queue until the spool is empty. An entry may so reach the writer twice, which knows it by its number.
 *
 * At a boot and a shutdown the log directory may not be mounted. That is trouble like any other, except that nobody is
 * warned, and that the writer either gets nothing or writes to the carry file. */
#include "store/disk/log_pipeline.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <sys/file.h>

#include "base/log.h"
#include "base/loop.h"
#include "store/disk/folder.h"
#include "store/disk/log_pipeline_private.h"
#include "store/disk/spool.h"

#define MIB ((size_t)1024 * 1024)
#define BURST_BYTES (12 * MIB)  /* the queue's bound while someone takes entries */
#define STARVED_BYTES (3 * MIB) /* and while nobody does */
#define LOSS_INTERVAL SEC
#define START_WAIT SEC
#define CLOSE_TIMEOUT SEC
#define LEAVE_TIMEOUT SEC

/* The loop */

static void consider(usec_t *next, usec_t when, usec_t now) {
    if (when > now && when < *next)
        *next = when;
}

/* Sends what can be sent. Returns when to come back if no reply comes first. */
static usec_t advance(LogPipeline *pipeline, usec_t now) {
    if (!pipeline->trouble && is_stalled(&pipeline->writer, now))
        pipeline_begin_trouble(pipeline, -ETIME, now);
    if (pipeline->spool_in_use && pipeline->replay.length == 0 && is_stalled(&pipeline->spooler, now) &&
        !pipeline->trouble) {
        pipeline->trouble = -ETIME;
        pipeline_spooler_failed(pipeline, -ETIME, now);
    }
    if (pipeline->trouble && (pipeline->spooler_result < 0 || is_stalled(&pipeline->spooler, now)))
        log_queue_thin(&pipeline->queue, STARVED_BYTES, &pipeline->losses);
    pipeline_feed_writer(pipeline, now);
    pipeline_feed_spooler(pipeline, now);

    pipeline->had_burst |= pipeline->queue.bytes > MIB;
    if (!pipeline->queue.head && TAKE_VALUE(pipeline->had_burst, false))
        malloc_trim(0);

    usec_t next = USEC_NEVER;
    consider(&next, pipeline_spool_due_mono(pipeline), now);
    consider(&next, pipeline->writer_retry_mono, now);
    consider(&next, pipeline->spooler_retry_mono, now);
    consider(&next, pipeline->next_loss_mono, now);
    consider(&next, pipeline->leave_by_mono, now);
    consider(&next, stall_due_mono(&pipeline->writer), now);
    consider(&next, stall_due_mono(&pipeline->spooler), now);
    return next;
}

/* A gap is reported only once the backlog is gone. Until then, its record would push others out of the queue. */
static void report_losses(LogPipeline *pipeline, usec_t now) {
    bool caught_up =
        !pipeline->trouble && !pipeline->spool_in_use && pipeline->queue.bytes < MIB && pipeline->queue.last_ticket > 0;
    if (!caught_up || now < pipeline->next_loss_mono || losses_count(&pipeline->losses) == 0)
        return;
    Losses losses = TAKE_VALUE(pipeline->losses, (Losses){0});
    pipeline->reported_records += losses_count(&losses);
    pipeline->next_loss_mono = now + LOSS_INTERVAL;
    for (LossReason reason = 0; reason < LOSS_REASON_COUNT; reason++) {
        const struct Loss *loss = &losses.by_reason[reason];
        if (loss->records > 0)
            pipeline->events.lost(loss->start, loss->end, loss->records, loss_reason_text(reason),
                                  pipeline->events.userdata);
        /* A checkpoint makes up for lost beginnings and ends of waits. But if the size limit caused the loss, it would
         * only cause more. */
        pipeline->needs_checkpoint |= loss->records > 0 && reason != LOSS_LIMIT;
    }
}

static int on_timer(sd_event_source *source, usec_t when, void *userdata) {
    (void)source, (void)when;
    LogPipeline *pipeline = userdata;
    usec_t now = clock_now(CLOCK_MONOTONIC);
    /* Files that are full take a gap only after the checkpoint that rotates them. */
    if (TAKE_VALUE(pipeline->needs_checkpoint, false))
        pipeline->events.need_checkpoint(pipeline->events.userdata);
    report_losses(pipeline, now);
    if (TAKE_VALUE(pipeline->needs_checkpoint, false))
        pipeline->events.need_checkpoint(pipeline->events.userdata);
    pipeline_advance_leaving(pipeline, now);
    timer_arm(pipeline->timer, advance(pipeline, now));
    return 0;
}

static int on_ready(sd_event_source *source, int fd, uint32_t revents, void *userdata) {
    (void)revents;
    LogPipeline *pipeline = userdata;
    usec_t now = clock_now(CLOCK_MONOTONIC);
    if (fd == pipeline->writer.channel.fd)
        pipeline_read_writer_reply(pipeline, now);
    else
        pipeline_read_spooler_reply(pipeline, now);
    return on_timer(source, 0, pipeline);
}

/* Outside the event loop: waits for either helper, and takes its reply. */
static void await_replies(LogPipeline *pipeline, usec_t until_mono) {
    struct pollfd watched[] = {worker_pollfd(&pipeline->writer), worker_pollfd(&pipeline->spooler)};
    poll(watched, ELEMENTS(watched), (int)MIN(usec_between(clock_now(CLOCK_MONOTONIC), until_mono) / MSEC + 1, 1000));
    pipeline_read_writer_reply(pipeline, clock_now(CLOCK_MONOTONIC));
    pipeline_read_spooler_reply(pipeline, clock_now(CLOCK_MONOTONIC));
}

void log_pipeline_append(LogPipeline *pipeline, const LogEntry *entry) {
    log_queue_push(&pipeline->queue, entry, clock_now(CLOCK_MONOTONIC));
    log_queue_thin(&pipeline->queue, BURST_BYTES, &pipeline->losses);
    pipeline->run = entry->run;

    size_t bytes = MAX(entry->json.length, entry->text.length);
    pipeline->bytes_since_checkpoint = entry->checkpoint ? 0 : pipeline->bytes_since_checkpoint + bytes;
    if (entry->checkpoint) {
        pipeline->checkpoint_ticket = pipeline->queue.last_ticket;
        pipeline->checkpoint_time = entry->time;
        pipeline->checkpoint_bytes = bytes;
        pipeline->needs_checkpoint = false;
    } else if (pipeline->spool_in_use || pipeline->trouble) {
        /* The writer cannot ask in time, so a backlog carries checkpoints at which it can rotate. */
        uint64_t interval = MAX(log_limits_slack_bytes(&pipeline->limits), 4 * pipeline->checkpoint_bytes);
        pipeline->needs_checkpoint |=
            pipeline->bytes_since_checkpoint >= interval || entry->time / DAY > pipeline->checkpoint_time / DAY;
    }
    /* All that the caller appends in this turn of the loop goes in one batch. */
    timer_arm(pipeline->timer, 0);
}

LogPipelineHealth log_pipeline_health(const LogPipeline *pipeline) {
    return (LogPipelineHealth){
        .writable = !pipeline->trouble || !uses_directory(pipeline),
        .backlog_bytes = pipeline->queue.bytes + pipeline->spool_bytes,
        .records_dropped = pipeline->reported_records + losses_count(&pipeline->losses) + pipeline->spool_lost_records,
        .written_seq = pipeline->written_seq,
    };
}

static void begin_leaving(LogPipeline *pipeline) {
    /* A writer that is stuck already has used up some of its time, or all of it. */
    const Worker *writer = &pipeline->writer;
    usec_t since_mono = worker_is_busy(writer) ? writer->busy_since_mono : clock_now(CLOCK_MONOTONIC);
    pipeline->leave_by_mono = since_mono + LEAVE_TIMEOUT;
    pipeline->target = TARGET_LEAVING;
    timer_arm(pipeline->timer, 0);
}

void log_pipeline_set_mounted(LogPipeline *pipeline, bool mounted) {
    if (mounted) {
        if (pipeline->target != TARGET_DIRECTORY)
            pipeline_set_target(pipeline, TARGET_DIRECTORY);
    } else if (pipeline->target == TARGET_DIRECTORY && !pipeline->on_root) {
        begin_leaving(pipeline);
    } else if (pipeline->target != TARGET_LEAVING) {
        pipeline->mounting.left(pipeline->events.userdata);
    }
}

void log_pipeline_carry(LogPipeline *pipeline) {
    if (pipeline->target == TARGET_NONE)
        pipeline_set_target(pipeline, TARGET_CARRY);
}

void log_pipeline_configure(LogPipeline *pipeline, const LogSettings *settings) {
    pipeline->limits =
        (LogLimits){settings->max_file_bytes, settings->max_total_bytes, settings->max_age_us, file_size_limit()};
}

uint64_t log_pipeline_checkpoint_bytes(const LogPipeline *pipeline) {
    return log_limits_slack_bytes(&pipeline->limits);
}

uint64_t log_pipeline_record_bytes(const LogPipeline *pipeline) {
    return log_limits_record_bytes(&pipeline->limits);
}

/* Start and end */

char *log_pipeline_spool_path(const LogSettings *settings) {
    const char *slash = strrchr(settings->directory, '/');
    return xasprintf("%s/%.40s-%016" PRIx64, settings->spool_directory, slash ? slash + 1 : settings->directory,
                     hash_string(HASH_SEED, settings->directory));
}

static void pipeline_free(LogPipeline *pipeline) {
    worker_stop(&pipeline->writer);
    worker_stop(&pipeline->spooler);
    source_free(pipeline->timer);
    log_queue_done(&pipeline->queue);
    buffer_done(&pipeline->replay);
    close_cleanup(&pipeline->lock_fd);
    free(pipeline->writing.items);
    free(pipeline->spooling.items);
    free(pipeline->directory);
    free(pipeline->spool_path);
    free(pipeline->carry_path);
    free(pipeline);
}
DEFINE_CLEANUP(LogPipeline *, pipeline_free)

/* This lock ends with the sampler, and needs nothing from the log disk. */
static int lock_spool(LogPipeline *pipeline) {
    AUTO(close) int folder = spool_open_folder(pipeline->spool_path);
    if (folder < 0)
        return folder;
    pipeline->lock_fd = openat(folder, "lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (pipeline->lock_fd < 0 || flock(pipeline->lock_fd, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK ? -EBUSY : -errno;
    return 0;
}

/* The writer's lock on the directory itself finds a recorder that knows it by another name, or spools elsewhere. The
 * writer of a recorder that was just killed can look alive for a moment, so it asks again. */
static int try_directory(LogPipeline *pipeline) {
    usec_t now = clock_now(CLOCK_MONOTONIC), deadline = now + START_WAIT;
    do {
        if (pipeline->writer_result < 0)
            usleep(50 * MSEC);
        pipeline_ask_writer(pipeline, JOB_QUEUE, &(Buffer){0}, now);
        while (worker_is_busy(&pipeline->writer) && clock_now(CLOCK_MONOTONIC) < deadline)
            await_replies(pipeline, deadline);
        now = clock_now(CLOCK_MONOTONIC);
    } while ((pipeline->writer_result == -EBUSY || pipeline->writer_result == -EINPROGRESS) && now < deadline);

    /* Only these errors refuse the start. Any other may go away, and records wait in the spool until then. */
    int r = pipeline->writer_result;
    pipeline->writer_retry_mono = 0;
    return r == -EBUSY || r == -ENOTDIR || r == -ELOOP || r == -ENAMETOOLONG ? r : 0;
}

static Worker make_worker(LogPipeline *pipeline, sd_event *event, Spawner *spawner, const char *name, ChildMain main) {
    WorkerOptions options = {.name = name, .main = main, .event = event, .on_ready = on_ready, .userdata = pipeline};
    return worker_make(spawner, &options);
}

int log_pipeline_new(sd_event *event, Spawner *spawner, const LogSettings *settings, const Summariser *summariser,
                     const LogPipelineEvents *events, const LogMounting *mounting, LogPipeline **ret) {
    AUTO(pipeline_free) LogPipeline *pipeline = NEW(LogPipeline);
    *pipeline = (LogPipeline){
        .events = *events,
        .summariser = summariser,
        .directory = xstrdup(settings->directory),
        .spool_path = log_pipeline_spool_path(settings),
        .lock_fd = -1,
        .timer = timer_new(event, on_timer, pipeline),
    };
    pipeline->writer = make_worker(pipeline, event, spawner, "log", log_writer_main);
    pipeline->spooler = make_worker(pipeline, event, spawner, "spool", log_spooler_main);
    log_pipeline_configure(pipeline, settings);
    if (mounting) {
        pipeline->mounting = *mounting;
        pipeline->carry_path = xasprintf("%s.kstacks-carry-%016" PRIx64, mounting->carry_directory,
                                         hash_string(HASH_SEED, settings->directory));
        pipeline_set_target(pipeline, mounting->mounted ? TARGET_DIRECTORY : TARGET_NONE);
    }

    int r = lock_spool(pipeline);
    if (r < 0 && r != -EBUSY)
        return log_error_errno(r, "cannot use the spool %s", pipeline->spool_path);
    if (r == 0 && uses_directory(pipeline))
        r = try_directory(pipeline);
    if (r < 0) {
        log_error("cannot record in %s: %s", pipeline->directory, pipeline_describe_error(r));
        return r;
    }

    /* The spooler starts now, since there may be no process to be had when it is needed. */
    pipeline->spool_in_use = spool_has_leftovers(pipeline->spool_path);
    r = pipeline_send_request(&pipeline->spooler, &pipeline->spooler_asked, sizeof(SpoolerRequest),
                              pipeline->spool_path, &(Buffer){0});
    if (r < 0)
        return log_error_errno(r, "cannot start the spooler");
    *ret = TAKE_PTR(pipeline);
    return 0;
}

static bool may_leave(const LogPipeline *pipeline) {
    bool spooler_idle = !worker_is_busy(&pipeline->spooler);
    bool losses_kept = losses_count(&pipeline->losses) == 0 || pipeline->spooler_result < 0;
    if (pipeline->trouble)
        return !pipeline->queue.head && spooler_idle && losses_kept;
    return pipeline->finished && !has_backlog(pipeline) && spooler_idle && losses_kept;
}

void log_pipeline_close(LogPipeline *pipeline, usec_t deadline_mono) {
    pipeline->closing = true;
    /* The end of the writer frees the directory as well. */
    if (pipeline->target == TARGET_LEAVING)
        pipeline->target = TARGET_DIRECTORY;
    pipeline->spooler_retry_mono = 0;
    size_t queued_bytes = SIZE_MAX;
    usec_t patient_until_mono = 0;
    for (;;) {
        usec_t now = clock_now(CLOCK_MONOTONIC);
        /* The deadline is for helpers that are stuck. Records are not thrown away while one still takes them. */
        if (TAKE_VALUE(queued_bytes, pipeline->queue.bytes) > pipeline->queue.bytes)
            patient_until_mono = now + CLOSE_TIMEOUT;
        usec_t until_mono = pipeline->queue.head ? MAX(deadline_mono, patient_until_mono) : deadline_mono;
        if (now >= until_mono)
            break;
        usec_t next = advance(pipeline, now);
        if (may_leave(pipeline))
            break;
        await_replies(pipeline, MIN(next, until_mono));
    }
    if (pipeline->queue.head)
        log_warning("%zu bytes of records are lost: neither %s nor %s took them", pipeline->queue.bytes,
                    pipeline->directory, pipeline->spool_path);
    else if (pipeline->spool_in_use && uses_directory(pipeline))
        log_notice("records wait in %s for the next start", pipeline->spool_path);
    pipeline_free(pipeline);
}
