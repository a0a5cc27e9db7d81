/* The sampler is the hub: only it feeds the writer, so the order of records is decided here alone.
 *
 *     append ──> queue ──────────────────────> writer ──> log files
 *                  └──> spooler ──> replay ──────┘
 *
 * An entry stays in the queue until one of the two has taken it. Once the spool holds anything, the writer gets nothing
 * from the queue until the spool is empty. An entry may so reach the writer twice, which knows it by its number. */
#include "store/disk/log_pipeline.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <poll.h>
#include <sys/file.h>

#include "base/log.h"
#include "helper/worker.h"
#include "store/disk/log_pipeline_helpers.h"
#include "store/disk/log_queue.h"
#include "store/disk/spool.h"

#define MIB ((size_t)1024 * 1024)
#define BURST_BYTES (12 * MIB)  /* the queue's bound while someone takes entries */
#define STARVED_BYTES (3 * MIB) /* and while nobody does */
#define SPOOL_AFTER (250 * MSEC)
#define STALL_AFTER (3 * SEC)
#define RETRY_AFTER (500 * MSEC)
#define WARNING_INTERVAL MINUTE
#define LOSS_INTERVAL SEC
#define START_WAIT SEC
#define CLOSE_PATIENCE SEC

typedef enum WriterJob {
    JOB_QUEUE,
    JOB_REPLAY,
    JOB_FINISH,
} WriterJob;

struct LogSink {
    LogSinkEvents events;
    LogLimits limits;
    char *directory, *spool_path;
    int lock_fd;
    sd_event_source *timer;
    LogQueue queue;
    uint32_t run;
    bool closing, finished, had_burst;

    Worker writer;
    WriterJob job;
    Tickets writing;
    LogEntry writing_last; /* its run and number only */
    usec_t writer_retry_mono;
    int writer_result;
    uint64_t written_seq;

    Worker spooler;
    SpoolerRequest spooler_asked;
    Tickets spooling;
    usec_t spooler_retry_mono;
    int spooler_result;
    bool spool_in_use; /* it may hold entries that the writer has not had */
    uint64_t spool_bytes, spool_lost_records;
    Buffer replay;
    uint64_t replay_position, release;

    int trouble; /* why the files cannot be written, or 0 */
    int warned_of;
    bool warned, spool_warned;
    usec_t warned_mono;

    bool needs_checkpoint;
    uint64_t checkpoint_ticket, bytes_since_checkpoint, checkpoint_bytes;
    usec_t checkpoint_time;
    Losses losses; /* not yet reported */
    usec_t next_loss_mono;
    uint64_t reported_records;
};

/* Trouble */

static const char *describe(int error) {
    switch (error) {
    case -ETIME:
        return "its disk does not answer";
    case -EBUSY:
        return "another recorder is using it";
    case -EINPROGRESS:
        return "a process of the last run is still stuck on it";
    case -ECHILD:
        return "the process that writes to it ended";
    default:
        return strerror(-error);
    }
}

static void begin_trouble(LogSink *sink, int error, usec_t now) {
    sink->trouble = error;
    /* A nearly full disk fails and recovers over and over. */
    if (sink->warned || (sink->warned_of == error && now < sink->warned_mono + WARNING_INTERVAL))
        return;
    log_warning("cannot write to %s: %s; records wait in %s", sink->directory, describe(error), sink->spool_path);
    sink->warned = true;
    sink->warned_of = error;
    sink->warned_mono = now;
}

static usec_t stall_due_mono(const Worker *worker) {
    return worker->busy_since_mono > 0 ? worker->busy_since_mono + STALL_AFTER : USEC_NEVER;
}

static bool is_stalled(const Worker *worker, usec_t now) {
    return now >= stall_due_mono(worker);
}

/* The writer */

static void writer_failed(LogSink *sink, int error, usec_t now) {
    /* A process that ended, in this run or the last, is normally replaced before anyone has to know. */
    bool passing = (error == -ECHILD || error == -EINPROGRESS) && sink->writer_result != error;
    sink->writer_result = error;
    sink->writer_retry_mono = now + RETRY_AFTER;
    if (!passing && sink->queue.last_ticket > 0)
        begin_trouble(sink, error, now);
}

static void ask_writer(LogSink *sink, WriterJob job, const Buffer *batch, usec_t now) {
    sink->job = job;
    sink->writing_last = (LogEntry){0};
    for (Cursor cursor = CURSOR(batch->data, batch->length); log_entry_unpack(&cursor, &sink->writing_last);)
        continue;
    WriterRequest request = {sink->limits, .finish = job == JOB_FINISH};
    int r = worker_request(&sink->writer, &request, sizeof(request), batch);
    if (r < 0)
        writer_failed(sink, r, now);
}

static bool has_backlog(const LogSink *sink) {
    return sink->queue.head || sink->spool_in_use;
}

static void feed_writer(LogSink *sink, usec_t now) {
    if (sink->writer.busy_since_mono > 0 || now < sink->writer_retry_mono)
        return;
    AUTO(buffer_done) Buffer batch = {0};
    sink->writing.count = 0;
    if (sink->replay.length > 0) {
        ask_writer(sink, JOB_REPLAY, &sink->replay, now);
    } else if (sink->queue.head && !sink->spool_in_use) {
        log_queue_peek(&sink->queue, &batch, &sink->writing);
        ask_writer(sink, JOB_QUEUE, &batch, now);
    } else if (sink->closing && !sink->finished && !has_backlog(sink)) {
        ask_writer(sink, JOB_FINISH, &batch, now);
    }
}

static void writer_succeeded(LogSink *sink) {
    sink->writer_result = sink->trouble = 0;
    if (TAKE_VALUE(sink->warned, false))
        log_notice("writing to %s again", sink->directory);
    if (sink->writing_last.run == sink->run)
        sink->written_seq = MAX(sink->written_seq, sink->writing_last.seq);
    if (sink->writing.count > 0)
        log_queue_release(&sink->queue, sink->writing.items[sink->writing.count - 1]);
    if (sink->job == JOB_REPLAY) {
        buffer_done(&sink->replay);
        sink->release = sink->replay_position;
    }
}

static void hear_writer(LogSink *sink, usec_t now) {
    Cursor message;
    WriterReply reply = {.result = worker_poll(&sink->writer, &message)};
    if (reply.result == 0)
        return;
    if (reply.result > 0 && cursor_copy(&message, &reply, sizeof(reply))) {
        const char *warning = cursor_string(&message);
        if (warning)
            log_warning("%s", warning);
    }
    losses_merge(&sink->losses, &reply.losses);
    sink->finished = sink->job == JOB_FINISH;
    if (reply.result < 0) {
        writer_failed(sink, reply.result, now);
        return;
    }
    writer_succeeded(sink);
    /* One that is on its way will do. */
    bool on_its_way = sink->spool_in_use || (sink->queue.head && sink->queue.head->ticket <= sink->checkpoint_ticket);
    sink->needs_checkpoint |= reply.needs_checkpoint && !on_its_way && sink->queue.last_ticket > 0;
}

/* The spooler */

static usec_t spool_due_mono(const LogSink *sink) {
    if (!sink->queue.head)
        return USEC_NEVER;
    /* At the end there is no time to see whether the writer is only slow. */
    usec_t due = sink->trouble || sink->closing ? 0 : sink->queue.head->since_mono + SPOOL_AFTER;
    return MAX(due, sink->spooler_retry_mono);
}

/* After a failure to store, reading back goes on: that is what makes room. */
static bool wants_peek(const LogSink *sink, usec_t now) {
    bool full = sink->spooler_result == -ENOSPC || sink->spooler_result == -EDQUOT;
    return sink->spool_in_use && sink->replay.length == 0 && (full || now >= sink->spooler_retry_mono);
}

static void spooler_failed(LogSink *sink, int error, usec_t now) {
    sink->spooler_result = error;
    sink->spooler_retry_mono = now + (sink->closing ? SPOOL_AFTER / 2 : RETRY_AFTER);
    if (sink->trouble && !TAKE_VALUE(sink->spool_warned, true))
        log_warning("cannot write to %s either: %s; records wait in memory", sink->spool_path, describe(error));
}

static void feed_spooler(LogSink *sink, usec_t now) {
    if (sink->spooler.busy_since_mono > 0)
        return;
    AUTO(buffer_done) Buffer batch = {0};
    SpoolerRequest request = {.release = sink->release, .peek = wants_peek(sink, now)};
    /* While the writer gets on, a full spool is no reason to lose anything. */
    request.may_drop = sink->trouble || (sink->closing && sink->writer.busy_since_mono > 0 &&
                                         now >= sink->writer.busy_since_mono + SPOOL_AFTER);
    sink->spooling.count = 0;
    if (now >= spool_due_mono(sink)) {
        /* The next run may find the live files deleted, and then needs a checkpoint to open new ones. */
        const Queued *opener = sink->spool_in_use || sink->queue.head->checkpoint ? NULL : sink->queue.opener;
        if (opener) {
            buffer_append(&batch, opener->packed, opener->size);
            *ARRAY_PUSH(sink->spooling.items, sink->spooling.count) = opener->ticket;
        }
        log_queue_peek(&sink->queue, &batch, &sink->spooling);
    }
    if (sink->closing && now >= sink->spooler_retry_mono)
        request.keep = TAKE_VALUE(sink->losses, (Losses){0});
    if (batch.length == 0 && !request.peek && losses_count(&request.keep) == 0)
        return;

    sink->spooler_asked = request;
    int r = worker_request(&sink->spooler, &request, sizeof(request), &batch);
    if (r < 0)
        spooler_failed(sink, r, now);
}

static void hear_spooler(LogSink *sink, usec_t now) {
    Cursor message;
    SpoolerReply reply = {.result = worker_poll(&sink->spooler, &message)};
    if (reply.result == 0)
        return;
    if (reply.result > 0)
        cursor_copy(&message, &reply, sizeof(reply));
    sink->spooler_result = 0;
    if (reply.result < 0)
        spooler_failed(sink, reply.result, now);
    else if (reply.taken > 0)
        sink->spool_warned = false;
    if (reply.result == -ECHILD || reply.result == -EINPROGRESS || reply.result == -EBUSY) {
        /* Nothing is known, and the spool may hold a part of the batch. */
        sink->spool_in_use |= reply.result == -ECHILD && sink->trouble;
        return;
    }

    if (sink->release == sink->spooler_asked.release)
        sink->release = 0;
    if (reply.taken > 0) {
        log_queue_release(&sink->queue, sink->spooling.items[reply.taken - 1]);
        sink->spool_in_use = true;
    }
    if (sink->spooler_asked.peek) {
        buffer_append(&sink->replay, message.data, message.left);
        sink->replay_position = reply.position;
        sink->spool_in_use = sink->replay.length > 0;
    }
    sink->spool_bytes = reply.bytes;
    sink->spool_lost_records = reply.lost_records;
    losses_merge(&sink->losses, &reply.losses);
}

/* The loop */

static void consider(usec_t *next, usec_t when, usec_t now) {
    if (when > now && when < *next)
        *next = when;
}

/* Sends what can be sent. Returns when to come back if no reply comes first. */
static usec_t advance(LogSink *sink, usec_t now) {
    if (!sink->trouble && is_stalled(&sink->writer, now))
        begin_trouble(sink, -ETIME, now);
    if (sink->spool_in_use && sink->replay.length == 0 && is_stalled(&sink->spooler, now) && !sink->trouble) {
        sink->trouble = -ETIME;
        spooler_failed(sink, -ETIME, now);
    }
    if (sink->trouble && (sink->spooler_result < 0 || is_stalled(&sink->spooler, now)))
        log_queue_thin(&sink->queue, STARVED_BYTES, &sink->losses);
    feed_writer(sink, now);
    feed_spooler(sink, now);

    sink->had_burst |= sink->queue.bytes > MIB;
    if (!sink->queue.head && TAKE_VALUE(sink->had_burst, false))
        malloc_trim(0);

    usec_t next = USEC_NEVER;
    consider(&next, spool_due_mono(sink), now);
    consider(&next, sink->writer_retry_mono, now);
    consider(&next, sink->spooler_retry_mono, now);
    consider(&next, sink->next_loss_mono, now);
    consider(&next, stall_due_mono(&sink->writer), now);
    consider(&next, stall_due_mono(&sink->spooler), now);
    return next;
}

/* A gap is reported once it is over. Its record would otherwise take the room of others. */
static void report_losses(LogSink *sink, usec_t now) {
    bool caught_up = !sink->trouble && !sink->spool_in_use && sink->queue.bytes < MIB && sink->queue.last_ticket > 0;
    if (!caught_up || now < sink->next_loss_mono || losses_count(&sink->losses) == 0)
        return;
    Losses losses = TAKE_VALUE(sink->losses, (Losses){0});
    sink->reported_records += losses_count(&losses);
    sink->next_loss_mono = now + LOSS_INTERVAL;
    for (LossReason reason = 0; reason < LOSS_REASON_COUNT; reason++) {
        const struct Loss *loss = &losses.by_reason[reason];
        if (loss->records > 0)
            sink->events.lost(loss->start, loss->end, loss->records, loss_reason_text(reason), sink->events.userdata);
        /* It makes up for lost beginnings and ends of waits. Under the size limit it would only cause more loss. */
        sink->needs_checkpoint |= loss->records > 0 && reason != LOSS_LIMIT;
    }
}

static int on_timer(sd_event_source *source, usec_t when, void *userdata) {
    (void)source, (void)when;
    LogSink *sink = userdata;
    usec_t now = clock_now(CLOCK_MONOTONIC);
    report_losses(sink, now);
    if (TAKE_VALUE(sink->needs_checkpoint, false))
        sink->events.need_checkpoint(sink->events.userdata);
    timer_arm(sink->timer, advance(sink, now));
    return 0;
}

static int on_ready(sd_event_source *source, int fd, uint32_t revents, void *userdata) {
    (void)revents;
    LogSink *sink = userdata;
    (fd == sink->writer.link.fd ? hear_writer : hear_spooler)(sink, clock_now(CLOCK_MONOTONIC));
    return on_timer(source, 0, sink);
}

/* Outside the event loop: waits for either helper, and takes its reply. */
static void await_replies(LogSink *sink, usec_t until_mono) {
    struct pollfd watched[] = {{sink->writer.link.fd, worker_events(&sink->writer), 0},
                               {sink->spooler.link.fd, worker_events(&sink->spooler), 0}};
    poll(watched, ELEMENTS(watched), (int)MIN(usec_between(clock_now(CLOCK_MONOTONIC), until_mono) / MSEC + 1, 1000));
    hear_writer(sink, clock_now(CLOCK_MONOTONIC));
    hear_spooler(sink, clock_now(CLOCK_MONOTONIC));
}

void log_sink_append(LogSink *sink, const LogEntry *entry) {
    log_queue_push(&sink->queue, entry, clock_now(CLOCK_MONOTONIC));
    log_queue_thin(&sink->queue, BURST_BYTES, &sink->losses);
    sink->run = entry->run;

    size_t bytes = MAX(entry->json.length, entry->text.length);
    sink->bytes_since_checkpoint = entry->checkpoint ? 0 : sink->bytes_since_checkpoint + bytes;
    if (entry->checkpoint) {
        sink->checkpoint_ticket = sink->queue.last_ticket;
        sink->checkpoint_time = entry->time;
        sink->checkpoint_bytes = bytes;
        sink->needs_checkpoint = false;
    } else if (sink->spool_in_use || sink->trouble) {
        /* The writer cannot ask in time, so a backlog carries checkpoints at which it can rotate. */
        uint64_t interval = MAX(log_limits_slack_bytes(&sink->limits), 4 * sink->checkpoint_bytes);
        sink->needs_checkpoint |=
            sink->bytes_since_checkpoint >= interval || entry->time / DAY > sink->checkpoint_time / DAY;
    }
    /* All that the caller appends in this turn of the loop goes in one batch. */
    timer_arm(sink->timer, 0);
}

LogSinkHealth log_sink_health(const LogSink *sink) {
    return (LogSinkHealth){
        .writable = !sink->trouble,
        .backlog_bytes = sink->queue.bytes + sink->spool_bytes,
        .records_dropped = sink->reported_records + losses_count(&sink->losses) + sink->spool_lost_records,
        .written_seq = sink->written_seq,
    };
}

void log_sink_configure(LogSink *sink, const LogSettings *settings) {
    sink->limits = (LogLimits){settings->max_file_bytes, settings->max_total_bytes, settings->max_age_us};
}

/* Start and end */

char *log_sink_spool_path(const LogSettings *settings) {
    const char *slash = strrchr(settings->directory, '/');
    return xasprintf("%s/%.40s-%016" PRIx64, settings->spool_directory, slash ? slash + 1 : settings->directory,
                     hash_string(HASH_SEED, settings->directory));
}

static void sink_free(LogSink *sink) {
    worker_stop(&sink->writer);
    worker_stop(&sink->spooler);
    sd_event_source_disable_unref(sink->timer);
    log_queue_done(&sink->queue);
    buffer_done(&sink->replay);
    close_cleanup(&sink->lock_fd);
    free(sink->writing.items);
    free(sink->spooling.items);
    free(sink->directory);
    free(sink->spool_path);
    free(sink);
}
DEFINE_CLEANUP(LogSink *, sink_free)

/* This lock ends with the sampler, and needs nothing from the log disk. */
static int lock_spool(LogSink *sink) {
    AUTO(close) int folder = spool_open_folder(sink->spool_path);
    if (folder < 0)
        return folder;
    sink->lock_fd = openat(folder, "lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (sink->lock_fd < 0 || flock(sink->lock_fd, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK ? -EBUSY : -errno;
    return 0;
}

/* The writer's lock on the directory itself finds a recorder that knows it by another name, or spools elsewhere. The
 * writer of a recorder that was just killed can look alive for a moment, so it asks again. */
static int try_directory(LogSink *sink) {
    usec_t now = clock_now(CLOCK_MONOTONIC), deadline = now + START_WAIT;
    do {
        if (sink->writer_result < 0)
            usleep(50 * MSEC);
        ask_writer(sink, JOB_QUEUE, &(Buffer){0}, now);
        while (sink->writer.busy_since_mono > 0 && clock_now(CLOCK_MONOTONIC) < deadline)
            await_replies(sink, deadline);
        now = clock_now(CLOCK_MONOTONIC);
    } while ((sink->writer_result == -EBUSY || sink->writer_result == -EINPROGRESS) && now < deadline);

    /* Anything else can pass, and records wait for that. */
    int r = sink->writer_result;
    sink->writer_retry_mono = 0;
    return r == -EBUSY || r == -ENOTDIR || r == -ELOOP || r == -ENAMETOOLONG ? r : 0;
}

int log_sink_new(sd_event *event, Spawner *spawner, const LogSettings *settings, const LogSinkEvents *events,
                 LogSink **ret) {
    AUTO(sink_free) LogSink *sink = NEW(LogSink);
    *sink = (LogSink){
        .events = *events,
        .directory = xstrdup(settings->directory),
        .spool_path = log_sink_spool_path(settings),
        .lock_fd = -1,
        .timer = timer_new(event, on_timer, sink),
    };
    sink->writer = (Worker){"log", sink->directory, log_writer_main, spawner, event, on_ready, sink, .link.fd = -1};
    sink->spooler =
        (Worker){"spool", sink->spool_path, log_spooler_main, spawner, event, on_ready, sink, .link.fd = -1};
    log_sink_configure(sink, settings);

    int r = lock_spool(sink);
    if (r < 0 && r != -EBUSY)
        return log_error_errno(r, "cannot use the spool %s", sink->spool_path);
    if (r < 0 || (r = try_directory(sink)) < 0) {
        log_error("cannot record in %s: %s", sink->directory, describe(r));
        return r;
    }

    /* The spooler starts now, since there may be no process to be had when it is needed. */
    sink->spool_in_use = spool_has_leftovers(sink->spool_path);
    r = worker_request(&sink->spooler, &sink->spooler_asked, sizeof(SpoolerRequest), &(Buffer){0});
    if (r < 0)
        return log_error_errno(r, "cannot start the spooler");
    *ret = TAKE_PTR(sink);
    return 0;
}

static bool may_leave(const LogSink *sink) {
    bool spooler_idle = sink->spooler.busy_since_mono == 0;
    bool losses_kept = losses_count(&sink->losses) == 0 || sink->spooler_result < 0;
    if (sink->trouble)
        return !sink->queue.head && spooler_idle && losses_kept;
    return sink->finished && !has_backlog(sink) && spooler_idle && losses_kept;
}

void log_sink_close(LogSink *sink, usec_t deadline_mono) {
    sink->closing = true;
    sink->spooler_retry_mono = 0;
    size_t queued_bytes = SIZE_MAX;
    usec_t patient_until_mono = 0;
    for (;;) {
        usec_t now = clock_now(CLOCK_MONOTONIC);
        /* The deadline is for helpers that are stuck. Records are not thrown away while one still takes them. */
        if (TAKE_VALUE(queued_bytes, sink->queue.bytes) > sink->queue.bytes)
            patient_until_mono = now + CLOSE_PATIENCE;
        usec_t until_mono = sink->queue.head ? MAX(deadline_mono, patient_until_mono) : deadline_mono;
        if (now >= until_mono)
            break;
        usec_t next = advance(sink, now);
        if (may_leave(sink))
            break;
        await_replies(sink, MIN(next, until_mono));
    }
    if (sink->queue.head)
        log_warning("%zu bytes of records are lost: neither %s nor %s took them", sink->queue.bytes, sink->directory,
                    sink->spool_path);
    else if (sink->spool_in_use)
        log_notice("records wait in %s for the next start", sink->spool_path);
    sink_free(sink);
}
