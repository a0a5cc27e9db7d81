/* For the commands that follow given processes until they end or the user has seen enough. A user task's status takes
 * no lock, so nothing here blocks. */
#pragma once

#include <systemd/sd-event.h>

#include "base/cleanup.h"

/* The process that a thread belongs to. `what` is "process" or "thread", for the error, which it logs. */
int target_process_of(pid_t tid, const char *what, pid_t *ret);
/* A process lives for as long as any of its threads does. */
bool target_lives(pid_t id, bool whole_process);

/* From here on Ctrl-C and SIGTERM call `handler` instead of ending the program. Returns 0 or a negative errno. */
int watch_interrupts(sd_event *event, sd_event_signal_handler_t handler, void *userdata);
