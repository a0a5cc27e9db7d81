/* Guesses who holds what a task waits for, where the kernel did not say. Pure. */
#pragma once

#include "model/task.h"

/* Gives waiting tasks without a blocked_by a likely one from among `tasks`, where the stacks point to one. */
void holders_infer(const TaskList *tasks);
