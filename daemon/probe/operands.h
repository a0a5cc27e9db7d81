/* The files that a task may be waiting on, as /proc shows them. */
#pragma once

#include "probe/resource_query.h"

/* How surely the wait is about an operand. Only those of the highest rank that fit the cause count. */
typedef enum OperandRank {
    OPERAND_GUESSED,  /* an open file that may be the mapped one, when the mappings cannot be read */
    OPERAND_POSSIBLE, /* one of the files that the process has open or mapped */
    OPERAND_NAMED,    /* by an argument or a register */
} OperandRank;

typedef struct Operand {
    char *path;   /* absolute: the file, or the directory that `lookup` starts from */
    char *lookup; /* the path argument, or NULL */
    int mount_id; /* of `path`, or -1 */
    dev_t device; /* of a mapping's filesystem, or 0 */
    OperandRank rank;
    Access access;
    bool follow;
    bool stale; /* the task has moved on, so the filesystem may be right but the file not */
} Operand;

typedef struct Operands {
    Operand *items;
    size_t count;
    char *namespace, *root; /* the task's; NULL where unknown */
    Missing trouble;        /* why some are missing */
    char *name;             /* a kernel thread's full name */
} Operands;

/* BLOCKS on the task's exec lock, on its mmap_lock if resource_query_needs_memory(), and for a kernel thread on the
 * workqueues' mutex. It opens no file of the task. Returns 0 or -ESRCH. */
int operands_read(int root_fd, const ResourceQuery *query, Operands *ret);
void operands_done(Operands *operands);
#define operands_done_cleanup operands_done

void operands_pack(const Operands *operands, Buffer *out);
Operands operands_unpack(Cursor *cursor);
