#include "model/missing.h"

#include "base/text.h"
#include "helper/pool.h"

static const char *const names[MISSING_CODE_COUNT] = {
    [MISSING_NOT_READ] = "not-read",   [MISSING_TIMED_OUT] = "timed-out",
    [MISSING_NOT_TRIED] = "not-tried", [MISSING_DENIED] = "denied",
    [MISSING_GONE] = "gone",           [MISSING_RUNNING] = "running",
    [MISSING_MOVED_ON] = "moved-on",   [MISSING_UNSUPPORTED] = "unsupported",
    [MISSING_NOT_NAMED] = "not-named", [MISSING_UNCERTAIN] = "uncertain",
    [MISSING_FAILED] = "failed",
};

static MissingCode code_of_error(int error) {
    switch (abs(error)) {
    case ECANCELED:
        return MISSING_NOT_READ;
    case ETIMEDOUT:
        return MISSING_TIMED_OUT;
    case EHOSTDOWN:
    case EUSERS:
    case ENOBUFS:
        return MISSING_NOT_TRIED;
    case EACCES:
    case EPERM:
        return MISSING_DENIED;
    case ENOENT:
    case ESRCH:
        return MISSING_GONE;
    case ENOSYS:
    case EOPNOTSUPP:
        return MISSING_UNSUPPORTED;
    default:
        return MISSING_FAILED;
    }
}

Missing missing_from_error(int error) {
    return (Missing){code_of_error(error), pool_strerror(error)};
}

void missing_assign(Missing *member, Missing missing) {
    Missing old = TAKE_VALUE(*member, ((Missing){missing.code, xstrdup(missing.reason)}));
    free((char *)old.reason);
}

void missing_pack(Missing missing, Buffer *out) {
    buffer_pack_u64(out, missing.code);
    buffer_pack_string(out, missing.reason);
}

Missing missing_unpack(Cursor *cursor) {
    uint64_t code = cursor_u64(cursor);
    return (Missing){code < MISSING_CODE_COUNT ? code : MISSING_UNSPECIFIED, cursor_string(cursor)};
}

const char *missing_code_name(MissingCode code) {
    return names[code];
}

MissingCode missing_code_from_name(const char *name) {
    return MAX(NAME_INDEX(names, name), MISSING_UNSPECIFIED);
}
