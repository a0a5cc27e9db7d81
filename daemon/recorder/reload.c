#include "recorder/reload.h"

#include "base/text.h"

typedef struct Reload {
    ReloadDone done;
    void *userdata;
} Reload;

/* The reply is the loader's error as a packed string, and then the settings if there was none. */
static int run_load(Job *job) {
    SettingsLoader load;
    if (!cursor_copy(&job->request, &load, sizeof(load)))
        return -EBADMSG;
    AUTO(free) Settings *settings = NEW(Settings);
    AUTO(free) char *error = NULL;
    int r = load(settings, &error);
    buffer_pack_string(&job->reply, error);
    if (r < 0)
        return r;
    buffer_append(&job->reply, settings, sizeof(*settings));
    return 0;
}

/* The recorder samples on meanwhile, so it can wait longer than a command that someone is watching. */
static const JobKind background_job = {.run = run_load, .timeout_us = 5 * SEC};
static const JobKind awaited_job = {.run = run_load, .timeout_us = 400 * MSEC};

static void on_loaded(int result, Cursor *reply, void *userdata) {
    AUTO(free) Reload *reload = userdata;
    AUTO(free) Settings *settings = NEW(Settings);
    const char *error = cursor_string(reply);
    if (cursor_copy(reply, settings, sizeof(*settings)))
        reload->done(settings, NULL, reload->userdata);
    else
        reload->done(NULL, error ? error : pool_strerror(result), reload->userdata);
}

void reload_start(Pool *probes, SettingsLoader load, ReloadDone done, void *userdata) {
    Reload *reload = NEW(Reload);
    *reload = (Reload){done, userdata};
    AUTO(buffer_done) Buffer request = {0};
    buffer_append(&request, &load, sizeof(load));
    pool_submit(probes,
                &(JobOrder){.kind = &background_job, .request = &request, .on_reply = on_loaded, .userdata = reload});
}

int reload_wait(Pool *pool, SettingsLoader load, Settings *ret, char **ret_error) {
    AUTO(buffer_done) Buffer request = {0}, bytes = {0};
    buffer_append(&request, &load, sizeof(load));
    int r = pool_call(pool, &(JobOrder){.kind = &awaited_job, .request = &request}, &bytes);
    Cursor reply = CURSOR(bytes.data, bytes.length);
    *ret_error = xstrdup(cursor_string(&reply));
    cursor_copy(&reply, ret, sizeof(*ret));
    return r;
}

const char *reload_keep_fixed(Settings *fresh, const Settings *current) {
    bool engine = fresh->capture.engine != current->capture.engine;
    bool directories = !streq(fresh->log.directory, current->log.directory) ||
                       !streq(fresh->log.spool_directory, current->log.spool_directory);
    fresh->capture.engine = current->capture.engine;
    string_copy(fresh->log.directory, sizeof(fresh->log.directory), current->log.directory);
    string_copy(fresh->log.spool_directory, sizeof(fresh->log.spool_directory), current->log.spool_directory);
    if (engine && directories)
        return "the engine and the directories";
    if (engine)
        return "the engine";
    return directories ? "the directories" : NULL;
}
