#include "model/sample.h"

Sample sample_copy(const Sample *sample) {
    Sample copy = *sample;
    copy.tasks = (TaskList){0};
    copy.sleepers = copy.stopped = (ThreadSet){0};
    FOREACH(task, sample->tasks.items, sample->tasks.count)
        task_list_add(&copy.tasks, *task);
    thread_set_extend(&copy.sleepers, &sample->sleepers);
    thread_set_extend(&copy.stopped, &sample->stopped);
    return copy;
}

void sample_done(Sample *sample) {
    task_list_done(&sample->tasks);
    thread_set_done(&sample->sleepers);
    thread_set_done(&sample->stopped);
}
