/* One question for a probe helper. Pure. */
#pragma once

#include "model/node.h"
#include "model/reading.h"

/* A copy owns its strings. Each reader's header says which members it goes by. */
typedef struct ReadingRequest {
    ReadingKind kind; /* READING_LOAD stands for all the counters of the host */
    char *subject;
    Resource resource;
    pid_t pid;
    Strings names;
    Action action;
    dev_t device;

    usec_t onset;

    /* For READING_MESSAGE. */
    CauseSet causes;
    Condition condition;
    uint64_t next_message;

    /* Set on the way to the helper. */
    const Strings *mask_patterns; /* NULL leaves command lines as they are */
    const int *trace_fd;          /* the map of the trace of actors, or NULL */
} ReadingRequest;

ReadingRequest reading_request_copy(const ReadingRequest *request);
void reading_request_done(ReadingRequest *request);
#define reading_request_done_cleanup reading_request_done
