/* An explanation in sentences. Names are escaped as text_escape() does. Pure. */
#pragma once

#include "diagnose/explanation.h"

/* "flock[12] waits for a file lock (/run/job.lock) held by backup[10]. That is stopped." */
void words_explanation(Buffer *out, const Explanation *explanation);
/* What to do about a deadlock or a stopped task; nothing for any other end. */
void words_explanation_next(Buffer *out, const Explanation *explanation);
/* What a task does that waits for no other: "waits for work in epoll_wait", or with `many` "wait for work in …". */
void words_rest(Buffer *out, const Task *task, bool many);
/* "established, 3 retransmissions, 12 KiB not acknowledged" */
void words_connection(Buffer *out, const RemoteConnection *remote);
