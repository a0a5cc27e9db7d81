/* Tells the running tasks that a quota or an overload keeps from a CPU from those that merely share one. Pure: time
 * comes with the samples, and the caller reads the clues. */
#pragma once

#include "model/sample.h"
#include "model/starvation_clue.h"

/* Set the first group, and zero the rest. */
typedef struct Starvation {
    usec_t span_us; /* for which a task is watched before each verdict */
    bool one_shot;  /* one span is enough, and only the last sample will be kept. Otherwise it takes two. */

    struct Runner *runners;
    struct HeldCgroup *cgroups;
    size_t cgroup_count;
} Starvation;

void starvation_done(Starvation *starvation);
#define starvation_done_cleanup starvation_done

/* Gives each starved task the cause cpu-wait, its onset, its quota if that is why, and as `waited_us` the time that it
 * has lost since it was last given these. */
void starvation_mark(Starvation *starvation, const Sample *sample);

/* The threads whose clues are needed, unsorted: none while no task loses much time. */
ThreadSet starvation_suspects(const Starvation *starvation);
void starvation_take_clue(Starvation *starvation, const StarvationClue *clue);
/* Whether a quota is known to hold some cgroup back. */
bool starvation_has_held_cgroup(const Starvation *starvation);
/* When those that have no verdict yet will have been watched for long enough, or 0. `among` may be NULL for all. */
usec_t starvation_watch_ends(const Starvation *starvation, const ThreadSet *among);
