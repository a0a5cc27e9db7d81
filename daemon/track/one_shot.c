#include "track/one_shot.h"

static void on_sample(const SampleNews *news, void *userdata) {
    OneShot *shot = userdata;
    FOREACH(task, news->sample->tasks.items, news->sample->tasks.count)
        shot->ignored += task_is_blocked(*task);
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

int one_shot_take(TrackerOptions options, LookoutMode mode, ThreadId focus, usec_t timeout_us, OneShot *ret) {
    *ret = (OneShot){0};
    options.events = (TrackerEvents){.sample = on_sample, .incident = on_incident, .userdata = ret};
    return tracker_run_once(&options, mode, focus, timeout_us, &ret->glance);
}

void one_shot_done(OneShot *shot) {
    glance_done(&shot->glance);
    incident_list_done(&shot->incidents);
}
