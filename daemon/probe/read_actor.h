/* Who did what the request's action says: froze its resource, suspended its device (the first name is the map's), or
 * stopped its process. For any other action the process is the actor, and is only described. */
#pragma once

#include "model/reading_request.h"

/* From the trace, or else from the command lines of the processes that are left. BLOCKS on their locks, on that of
 * cgroups, and for a pod on the filesystem of /var/log. */
void read_actor(int root_fd, const ReadingRequest *request, Reading *reading);

/* Pure. Whether a command line, with its arguments joined by spaces, does that to the object. */
bool command_does(const char *command, Action action, const char *object);
