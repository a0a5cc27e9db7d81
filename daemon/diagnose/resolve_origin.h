/* The edges from the deepest task of a stall to the first things below it. Pure. */
#pragma once

#include "diagnose/resolution.h"

/* Whether any of these, or a memory limit, can lead anywhere from the task. */
bool task_has_layers(const Task *task);

/* To the filesystem or device. A filesystem is at fault if the task waits for its thaw. */
void resolve_resource(Resolution *resolution);
void resolve_swap(Resolution *resolution);
/* For a wait on storage that names none, or not all of it: to whatever is busy or unwell. */
void resolve_suspects(Resolution *resolution);
void resolve_freezer(Resolution *resolution);
/* To a module that is being loaded, for as long as that can well take. */
void resolve_kernel_work(Resolution *resolution);
