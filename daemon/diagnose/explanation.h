/* What one thread waits for, down to the root, whatever its state: the answer of `kstacks why`. Pure. */
#pragma once

#include "model/incident.h"
#include "model/sleep.h"

/* It borrows the incident and the sleep. */
typedef struct Explanation {
    TaskList chain; /* from that thread, through each task that the one before waits for; never empty */
    bool has_cycle, is_deadlock;
    size_t cycle_start;             /* in a cycle, the position of the task that the last one waits for */
    Certainty certainty;            /* that the first waits for the last */
    Path path;                      /* the chain, and then the layers below its last task */
    const Incident *incident;       /* that the last task is blocked in, or NULL */
    const RemoteConnection *remote; /* that it waits on, or NULL */
    Actor actor;     /* the incident's, or for whoever can tell it the debugger that has stopped the last task */
    TaskList others; /* the rest of the process's threads */
} Explanation;

/* From the tasks of a glance that explains every sleeper. `id` is that of a thread, or of a process, whose main thread
 * is meant unless only another is blocked. Returns 0, or -ESRCH if it is not among the tasks. */
int explanation_make(const TaskList *tasks, const IncidentList *incidents, const Sleeps *sleeps, pid_t id,
                     Explanation *ret);
void explanation_done(Explanation *explanation);
#define explanation_done_cleanup explanation_done

static inline const Task *explanation_last_task(const Explanation *explanation) {
    assert(explanation->chain.items);
    return explanation->chain.items[explanation->chain.count - 1];
}

/* Whether it sleeps where programs wait for something to do. */
bool task_is_idle(const Task *task);
