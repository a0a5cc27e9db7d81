/* Why something could not be read: a code for programs, kstacks included, and a reason for people. */
#pragma once

#include "base/buffer.h"

typedef enum MissingCode {
    MISSING_UNSPECIFIED, /* from a recording that has no codes, or one that this version does not know */
    MISSING_NOT_READ,    /* not yet, or not in time */
    MISSING_TIMED_OUT,
    MISSING_NOT_TRIED, /* it would hang, disturb the task or pass a bound */
    MISSING_DENIED,
    MISSING_GONE,
    MISSING_RUNNING,
    MISSING_MOVED_ON,
    MISSING_UNSUPPORTED,
    MISSING_NOT_NAMED, /* neither the kernel nor the task nor the pasted text names it */
    MISSING_UNCERTAIN, /* there are several answers, or the one given is a guess or cut short */
    MISSING_FAILED,
    MISSING_CODE_COUNT,
} MissingCode;

/* As a value it borrows its reason. A member that is set with missing_assign() owns it. */
typedef struct Missing {
    MissingCode code;
    const char *reason; /* NULL if nothing is missing */
} Missing;

#define MISSING(code, reason) ((Missing){MISSING_##code, (reason)})
#define NOT_MISSING ((Missing){0})

static inline bool is_missing(Missing missing) {
    return missing.reason;
}

/* From the result of a job, or any other errno of either sign. */
Missing missing_from_error(int error);
/* Frees the member's reason and copies the new one. */
void missing_assign(Missing *member, Missing missing);

void missing_pack(Missing missing, Buffer *out);
Missing missing_unpack(Cursor *cursor);

/* NULL for MISSING_UNSPECIFIED, which is also what any unknown name gives. */
const char *missing_code_name(MissingCode code);
MissingCode missing_code_from_name(const char *name);
