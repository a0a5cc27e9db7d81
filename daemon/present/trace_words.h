/* The phrases that every format uses for what the trace found. As in words.h. */
#pragma once

#include "model/trace_news.h"

/* "jbd2/sda1-8[494]", "an interrupt (bio_endio)", or nothing. */
void words_waker(Buffer *out, const Task *task);
/* "postgres postgresql.service waited 41 times in fsync on /srv/pg, typically 310ms and up to 1.9s" */
void words_victim(Buffer *out, const WaitGroup *victim);
/* Its worst victim, how it was before, and who used the disk. */
void words_slowdown(Buffer *out, const Slowdown *slowdown);
/* "dd[4242]: dd if=/dev/zero of=/srv/dump" */
void words_actor_command(Buffer *out, const Actor *actor);
