#include "model/reading_request.h"

ReadingRequest reading_request_copy(const ReadingRequest *request) {
    ReadingRequest copy = *request;
    copy.subject = xstrdup(request->subject);
    copy.resource = (Resource){0};
    resource_assign(&copy.resource, &request->resource);
    copy.names = strings_copy(&request->names);
    return copy;
}

void reading_request_done(ReadingRequest *request) {
    free(request->subject);
    resource_done(&request->resource);
    strings_done(&request->names);
    *request = (ReadingRequest){0};
}
