/* From a kernel stack to a cause. Pure, and quick enough for thousands of stacks a second. */
#pragma once

#include "model/task.h"

/* Sets the task's cause and evidence from its kernel stack, and `killable` if that is unknown and the stack tells. A
 * task that runs or is stopped waits for nothing: its cause is `unknown`, unless the caller has set `kernel-spin`. A
 * cause that only a probe can find stays. */
void classify_task(Task *task);
/* The same for the tasks of one scan, of which thousands may share a stack. */
void classify_tasks(const TaskList *tasks);

/* Whether a task in S or I with this stack is stalled: on a FUSE server, on Lustre, or in a frozen cgroup. An idle FUSE
 * server or Lustre service thread is not. */
bool stack_sleep_is_stall(const Stack *stack);
/* Whether this is how a healthy task waits for work: in poll, futex, wait4 or a kernel thread's main loop. */
bool stack_is_idle(const Stack *stack);
/* Whether the task sleeps and retries in a loop (a throttle, msleep), so that a wake-up is no sign of progress. */
bool stack_polls(const Stack *stack);
/* Whether a task with this stack probably holds the lock that `lock_cause` names, going by its callers. */
bool stack_may_hold(const Stack *stack, Cause lock_cause);

/* What the task waits for, as exactly as its cause and stack tell: "its vfork child" to follow "waits for", or with
 * `many` "their vfork child" to follow "wait for". */
const char *task_waits_for(const Task *task, bool many);
