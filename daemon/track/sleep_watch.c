#include "track/sleep_watch.h"

#include "diagnose/stuck_locks.h"

/* The searches get this part of the time. */
#define URGENT_COST_FACTOR 20
#define ROUTINE_COST_FACTOR 500
#define ONE_SHOT_BUDGET_US (400 * MSEC)
#define BUDGET_US (2 * SEC)

void sleep_watch_done(SleepWatch *watch) {
    assert(!watch->is_searching);
    sleeps_done(&watch->sleeps);
    thread_set_done(&watch->troubled);
    thread_set_done(&watch->newcomers);
}

ThreadSet sleep_watch_listed(const SleepWatch *watch) {
    return sleeps_worth_scanning(&watch->sleeps, &watch->troubled, &watch->rules);
}

static void on_part(JobPart *part, void *userdata) {
    sleeps_unpack(&part->bytes, &((SleepWatch *)userdata)->found);
}

static void on_done(int result, void *userdata) {
    SleepWatch *watch = userdata;
    AUTO(sleep_question_done) SleepQuestion question = TAKE_VALUE(watch->question, (SleepQuestion){0});
    sleeps_done(&watch->sleeps);
    watch->sleeps = TAKE_VALUE(watch->found, (Sleeps){0});
    sleeps_sort(&watch->sleeps);
    thread_set_done(&watch->troubled);
    watch->troubled = TAKE_VALUE(question.troubled, (ThreadSet){0});
    if (result < 0 && !watch->one_shot)
        thread_set_extend(&watch->newcomers, &question.sleepers);
    watch->cost_us = clock_now(CLOCK_MONOTONIC) - watch->began_mono;
    watch->is_searching = false;
    watch->has_news = true;
    --*watch->pending;
}

/* Those that are known come first. Newcomers that do not fit stay for the next search. */
static void start_search(SleepWatch *watch, const Sample *sample, const Troubles *troubles) {
    SleepQuestion *question = &watch->question;
    *question = (SleepQuestion){.troubled = troubles_threads(troubles),
                                .tells_all = watch->rules.explains_all,
                                .budget_us = watch->one_shot ? ONE_SHOT_BUDGET_US : BUDGET_US,
                                .may_stop_early = watch->one_shot && !watch->rules.explains_all};
    stuck_locks_for_readers(&sample->tasks, &question->in_exec, &question->memory_stuck);
    FOREACH(sleep, watch->sleeps.items, MIN(watch->sleeps.count, SLEEP_SEARCH_MAX_THREADS * 3 / 4))
        thread_set_add(&question->sleepers, sleep->thread);
    while (watch->newcomers.count > 0 && question->sleepers.count < SLEEP_SEARCH_MAX_THREADS)
        thread_set_add(&question->sleepers, watch->newcomers.items[--watch->newcomers.count]);
    thread_set_sort(&question->sleepers);

    watch->is_searching = true;
    watch->is_urgent = false;
    watch->began_mono = clock_now(CLOCK_MONOTONIC);
    ++*watch->pending;
    sleep_search_start(watch->probes, question, on_part, on_done, watch);
}

/* A holder that is stuck keeps its locks, so nothing has to be read again. One that is slow passes them on. */
static bool has_reason_to_search(const SleepWatch *watch, const Sample *sample, const Troubles *troubles) {
    FOREACH(trouble, troubles->items, troubles->count)
        if (!thread_set_has(&watch->troubled, trouble->thread.tid))
            return true;
    return sample->stopped.count > 0 || (troubles->count > 0 && sample->sleepers.count > 0);
}

static bool has_slow_holder(const SleepWatch *watch, const Troubles *troubles) {
    FOREACH(sleep, watch->sleeps.items, watch->sleeps.count) {
        const Trouble *trouble = troubles_get(troubles, sleep->holder.tid);
        if (trouble && trouble->is_slow)
            return true;
    }
    return false;
}

static bool is_due(const SleepWatch *watch, const Troubles *troubles, usec_t now_mono) {
    if (watch->is_searching || watch->sleeps.count + watch->newcomers.count == 0)
        return false;
    if (watch->one_shot)
        return watch->newcomers.count > 0 || (watch->is_urgent && !watch->rules.explains_all);
    usec_t after_us = watch->rules.after_us, rested_us = usec_between(watch->began_mono, now_mono);
    if (watch->is_urgent)
        return rested_us >= MIN(MAX(watch->cost_us * URGENT_COST_FACTOR, watch->rules.least_us), after_us / 2);
    return (watch->newcomers.count > 0 || has_slow_holder(watch, troubles)) &&
           rested_us >= MIN(MAX(watch->cost_us * ROUTINE_COST_FACTOR, watch->rules.least_us), 3 * after_us);
}

/* A trouble that is over must not vouch for the edges that were found in its time. */
static void forget_past_troubles(SleepWatch *watch, const Troubles *troubles) {
    size_t kept = 0;
    FOREACH(thread, watch->troubled.items, watch->troubled.count)
        if (troubles_get(troubles, thread->tid))
            watch->troubled.items[kept++] = *thread;
    watch->troubled.count = kept;
}

unsigned sleep_watch_take(SleepWatch *watch, const Sample *sample, const Troubles *troubles) {
    AUTO(thread_set_done) ThreadSet listed = sleep_watch_listed(watch);
    unsigned victims = listed.count > 0 ? sleeps_mark(&watch->sleeps, troubles, &watch->rules, &sample->tasks) : 0;
    watch->has_news = false;

    forget_past_troubles(watch, troubles);
    watch->is_urgent |= has_reason_to_search(watch, sample, troubles);
    if (sample->sleepers.count > 0) {
        thread_set_extend(&watch->newcomers, &sample->sleepers);
        thread_set_sort(&watch->newcomers);
    }
    if (is_due(watch, troubles, sample->time_mono))
        start_search(watch, sample, troubles);
    return victims;
}
