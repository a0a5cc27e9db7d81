#include "commands/now_inputs.h"

#include "base/log.h"
#include "base/loop.h"
#include "helper/pool.h"
#include "store/disk/log_pipeline.h"

static int run_read_settings(Job *job) {
    AUTO(free) Overrides *overrides = NEW(Overrides);
    AUTO(free) Settings *settings = NEW(Settings);
    AUTO(free) char *error = NULL;
    if (!cursor_copy(&job->request, overrides, sizeof(*overrides)))
        return -EBADMSG;
    int r = overrides_load(overrides, settings, &error);
    AUTO(buffer_done) Buffer reply = {0};
    buffer_pack_string(&reply, error);
    buffer_pack_u64(&reply, r == -EACCES && !*overrides->config_path);
    if (r >= 0)
        buffer_append(&reply, settings, sizeof(*settings));
    return job_reply(job, &reply, NULL, 0);
}

static void on_settings(Cursor *part, int *fds, size_t fd_count, void *userdata) {
    (void)fds, (void)fd_count;
    Inputs *inputs = userdata;
    const char *error = cursor_string(part);
    bool private = cursor_u64(part);
    if (private)
        log_notice("using the default settings: %s", error);
    else
        inputs->config_error = xstrdup(error);
    cursor_copy(part, &inputs->settings, sizeof(Settings));
}

static int run_read_state(Job *job) {
    const char *spool_path = cursor_string(&job->request);
    AUTO(state_done) State state = {0};
    int r = spool_path ? state_load(spool_path, &state) : -EBADMSG;
    if (r < 0)
        return r;
    if (!state_is_live(&state, clock_now(CLOCK_MONOTONIC)))
        return state.running ? -ETIME : -ESRCH;
    AUTO(buffer_done) Buffer reply = {0};
    state_encode(&state, &reply);
    return job_reply(job, &reply, NULL, 0);
}

static void on_state(Cursor *part, int *fds, size_t fd_count, void *userdata) {
    (void)fds, (void)fd_count;
    state_decode(part->data, part->left, &((Inputs *)userdata)->state);
}

static const JobKind settings_job = {.run = run_read_settings, .timeout_us = 400 * MSEC};
static const JobKind state_job = {.run = run_read_state, .timeout_us = 200 * MSEC};

Inputs *inputs_read(const Overrides *overrides) {
    Inputs *inputs = NEW(Inputs);
    overrides_on_defaults(overrides, &inputs->settings);
    AUTO(spawner_free) Spawner *spawner = NULL;
    AUTO(sd_event_unref) sd_event *event = NULL;
    if ((inputs->state_error = spawner_new(false, &spawner)) < 0 || (inputs->state_error = sd_event_new(&event)) < 0)
        return inputs;
    AUTO(pool_free) Pool *pool = pool_new(event, spawner, &(PoolOptions){.name = "files", .max_stuck = 1});

    AUTO(buffer_done) Buffer request = {0};
    buffer_append(&request, overrides, sizeof(*overrides));
    int r = pool_run(
        pool, &(JobOrder){.kind = &settings_job, .request = &request, .on_part = on_settings, .userdata = inputs});
    if (r < 0)
        log_warning("using the default settings, as the configuration cannot be read: %s", pool_strerror(r));

    AUTO(free) char *spool_path = log_pipeline_spool_path(&inputs->settings.log);
    buffer_truncate(&request, 0);
    buffer_pack_string(&request, spool_path);
    inputs->state_error =
        pool_run(pool, &(JobOrder){.kind = &state_job, .request = &request, .on_part = on_state, .userdata = inputs});
    return inputs;
}

void inputs_free(Inputs *inputs) {
    free(inputs->config_error);
    state_done(&inputs->state);
    free(inputs);
}
