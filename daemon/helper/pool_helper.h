/* The helper's side of a pool, and the messages between the two. Only pool.c uses it. */
#pragma once

#include "helper/pool.h"

/* Precedes a job's request. The first message to a helper has `setup` alone. */
typedef struct OrderHeader {
    const JobKind *kind;
    int (*setup)(void);
} OrderHeader;

typedef struct ReplyHeader {
    enum {
        REPLY_HELLO, /* the value is the helper's pid */
        REPLY_PART,
        REPLY_DONE, /* the value is the job's result */
    } type;
    int value;
} ReplyHeader;

void pool_helper_main(int fd);
