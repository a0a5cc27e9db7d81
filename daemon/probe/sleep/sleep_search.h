/* Finds out, in a probe helper, what sleepers wait for, and goes on through every holder that sleeps too. */
#pragma once

#include "helper/pool.h"
#include "model/sleep.h"

/* More would not fit in a message. */
#define SLEEP_SEARCH_MAX_THREADS 12288
#define SLEEP_SEARCH_MAX_TROUBLED 2048

/* The sets are sorted. */
typedef struct SleepQuestion {
    ThreadSet sleepers;
    ThreadSet troubled;              /* the threads that are known to be held up */
    ThreadSet in_exec, memory_stuck; /* main threads of processes that would hang a reader */
    /* Also tell of the sleeps that can never be a wait, such as one for a child, and of those with no known holder. */
    bool tells_all;
    usec_t budget_us;    /* for the search through the descriptors of all processes */
    bool may_stop_early; /* and then leave out the sleepers that it has not got to */
} SleepQuestion;

void sleep_question_done(SleepQuestion *question);
#define sleep_question_done_cleanup sleep_question_done

/* Pure. Whether a sleep in this call can be a wait for a lock, a pipe, a socket or an io_uring. */
bool sleep_may_be_wait(const char *syscall, const SyscallRegisters *entry);

/* Each part of the answer is for sleeps_unpack(). What was sent holds even if the job then hangs. */
void sleep_search_start(Pool *probes, const SleepQuestion *question, void (*on_part)(JobPart *part, void *userdata),
                        void (*on_done)(int result, void *userdata), void *userdata);
