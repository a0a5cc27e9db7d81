#include "track/glance.h"

#include <fcntl.h>

#include "base/loop.h"
#include "host/thread_call.h"
#include "track/sampler.h"

#define MAX_SCANS 6
#define MAX_EXPLAINED_THREADS 1000

typedef struct Glancing {
    Session *session;
    Lookout *lookout;
    ThreadId focus;
    usec_t deadline_mono;
    bool explains;
    Sample sample;
    unsigned scans;
    bool is_wide, is_crowded;
    ThreadSet own;   /* the threads to explain */
    ThreadSet asked; /* the sleepers of earlier samples; sorted */
} Glancing;

/* Any sleeper that is in the sample is there for a reason. One that retries may look as if it ran. */
static void ask_about_sleepers(Glancing *glancing) {
    Sample *sample = &glancing->sample;
    if (glancing->scans > 1)
        thread_set_extend(&glancing->asked, &glancing->lookout->listed);
    thread_set_sort(&glancing->asked);
    FOREACH(task, sample->tasks.items, sample->tasks.count)
        if (((*task)->state == 'S' || ((*task)->state == 'R' && glancing->explains && glancing->scans == 1)) &&
            !(*task)->kernel_thread && !task_is_blocked(*task) && !thread_set_has(&glancing->asked, (*task)->tid))
            thread_set_add(&sample->sleepers, task_thread_id(*task));
    thread_set_extend(&glancing->asked, &sample->sleepers);
}

/* Of a process with very many threads, those that may wait for a lock get half of the room. */
static int choose_own_threads(Glancing *glancing, unsigned *ret_left_out) {
    AUTO(close) int root_fd = open("/", O_PATH | O_CLOEXEC);
    AUTO(thread_set_done) ThreadSet all = process_threads(root_fd, glancing->focus.pid, SIZE_MAX);
    ThreadSet *own = &glancing->own;
    AUTO(sample_done) Sample first = {0};
    glancing->is_crowded = all.count > MAX_EXPLAINED_THREADS;
    ScanOptions options = {.pid = glancing->focus.pid,
                           .sleepers = {0, USEC_NEVER, sleep_may_be_wait},
                           .deadline_mono = glancing->deadline_mono};
    int r = glancing->is_crowded ? session_scan(glancing->session, &options, &first) : 0;
    thread_set_add(own, glancing->focus);
    thread_set_extend(own, &(ThreadSet){first.sleepers.items, MIN(first.sleepers.count, MAX_EXPLAINED_THREADS / 2)});
    for (size_t i = 0; i < all.count && (own->count < MAX_EXPLAINED_THREADS || !glancing->is_crowded); i++)
        thread_set_add(own, all.items[i]);
    thread_set_sort(own);
    *ret_left_out = all.count - MIN(own->count, all.count);
    return r;
}

static int scan(Glancing *glancing) {
    ScanOptions scan = sampler_scan_options(glancing->lookout->settings, glancing->is_wide ? 0 : glancing->focus.pid,
                                            glancing->deadline_mono);
    scan.all_states = glancing->explains && !glancing->is_wide && !glancing->is_crowded;
    lookout_prepare(glancing->lookout, scan.all_states ? NULL : &glancing->own, &scan);

    sample_done(&glancing->sample);
    int r = session_scan(glancing->session, &scan, &glancing->sample);
    if (r < 0)
        return r;
    glancing->scans++;
    ask_about_sleepers(glancing);
    lookout_take(glancing->lookout, &glancing->sample, NULL);
    loop_wait(glancing->session->event, &glancing->lookout->pending, glancing->deadline_mono);
    return 0;
}

static bool should_widen(const Glancing *glancing) {
    if (!glancing->explains || glancing->is_wide)
        return false;
    FOREACH(task, glancing->sample.tasks.items, glancing->sample.tasks.count)
        if (task_is_blocked(*task) && !(*task)->blocked_by.tid && !cause_in((*task)->cause, TRAIT_UNSEEN))
            return true;
    return false;
}

/* Waits for the counters that have to be read twice. Returns whether another scan is called for. New tasks keep
 * starting to run, so after the first scan only those count that others wait for. */
static bool watch(Glancing *glancing) {
    sd_event *event = glancing->session->event;
    Lookout *lookout = glancing->lookout;
    bool is_first = glancing->scans == 1;
    usec_t runners_mono = starvation_watch_ends(&lookout->starvation, is_first ? NULL : &lookout->listed);
    bool has_more = is_first && (lookout->async.device_count > 0 || lookout_has_news(lookout));
    usec_t end_mono = MAX(runners_mono, has_more ? lookout->async.read_mono + lookout->async.interval_us : 0);
    if (!end_mono || end_mono >= glancing->deadline_mono)
        return lookout_has_news(lookout);
    loop_wait(event, &(unsigned){1}, end_mono);
    lookout_read(lookout, &glancing->sample);
    loop_wait(event, &lookout->pending, glancing->deadline_mono);
    return runners_mono || lookout_has_news(lookout);
}

/* Requests that only poll are on no disk. Of any others that is sure only if no disk has one. */
static ThreadSet find_idle_rings(const Lookout *lookout) {
    ThreadSet threads = {0};
    FOREACH(sleep, lookout->sleepers.sleeps.items, lookout->sleepers.sleeps.count)
        if (sleep->cause == CAUSE_ASYNC_IO && !sleeps_find(&lookout->async.sleeps, sleep->thread.tid) &&
            (sleep->certainty == CERTAINTY_MEASURED || lookout->async.device_count == 0))
            thread_set_add(&threads, sleep->thread);
    return threads;
}

int glance_take(Session *session, Lookout *lookout, ThreadId focus, usec_t deadline_mono, Glance *ret) {
    Glancing glancing = {session, lookout, focus, deadline_mono, .explains = lookout->mode == LOOKOUT_EXPLAIN};
    unsigned left_out = 0;
    int r = glancing.explains ? choose_own_threads(&glancing, &left_out) : 0;
    while (r >= 0 && (r = scan(&glancing)) >= 0 && glancing.scans < MAX_SCANS) {
        bool widens = should_widen(&glancing);
        glancing.is_wide |= widens;
        if (!(widens || watch(&glancing)) || clock_now(CLOCK_MONOTONIC) >= deadline_mono)
            break;
    }
    thread_set_done(&glancing.asked);
    thread_set_done(&glancing.own);
    *ret = (Glance){.sample = glancing.sample,
                    .idle_rings = find_idle_rings(lookout),
                    .threads_left_out = left_out,
                    .is_late = clock_now(CLOCK_MONOTONIC) >= deadline_mono};
    FOREACH(sleep, lookout->sleepers.sleeps.items, lookout->sleepers.sleeps.count)
        sleeps_add(&ret->sleeps, sleep);
    return r;
}

void glance_done(Glance *glance) {
    sample_done(&glance->sample);
    sleeps_done(&glance->sleeps);
    thread_set_done(&glance->idle_rings);
}
