#include "track/one_shot.h"

static void on_sample(const SampleNews *news, void *userdata) {
    OneShot *shot = userdata;
    shot->sample = *news->sample;
    shot->sample.tasks = (TaskList){0};
    FOREACH(task, news->sample->tasks.items, news->sample->tasks.count) {
        task_list_add(&shot->sample.tasks, *task);
        shot->ignored += task_is_blocked(*task);
    }
}

static void on_incident(const IncidentNews *news, void *userdata) {
    OneShot *shot = userdata;
    /* An id is for `kstacks report --incident`, which knows only the recorder's. */
    if (!news->resumed)
        *news->incident->id = '\0';
    incident_list_add(&shot->incidents, news->incident);
    assert(shot->ignored >= news->incident->blocked_tasks);
    shot->ignored -= news->incident->blocked_tasks;
}

int one_shot_take(Session *session, const Settings *settings, const char *host, const Handover *handover, pid_t pid,
                  usec_t timeout_us, OneShot *ret) {
    OneShot shot = {0};
    TrackerOptions options = {
        .session = session,
        .settings = settings,
        .host = host,
        .events = {.sample = on_sample, .incident = on_incident, .userdata = &shot},
        .handover = handover,
    };
    int r = tracker_run_once(&options, pid, timeout_us);
    if (r >= 0)
        *ret = shot;
    return r;
}

void one_shot_done(OneShot *shot) {
    task_list_done(&shot->sample.tasks);
    incident_list_done(&shot->incidents);
}
