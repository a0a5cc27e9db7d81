#include "probe/readers.h"

#include "host/host_files.h"
#include "probe/read_block.h"
#include "probe/read_fuse.h"
#include "probe/read_host.h"
#include "probe/read_nfs.h"

static int run_reader(Job *job);

/* Each is a kind of job of its own, so that one which hangs costs only its own reading. */
#define READER(function) \
    { \
        function, { \
            .run = run_reader, .timeout_us = SEC \
        } \
    }

static const struct ReaderKind {
    void (*read)(int root_fd, const ReadingRequest *request, Readings *out);
    JobKind job;
} readers[READING_OTHER] = {
    [READING_DEVICE] = READER(read_block_device), [READING_NFS] = READER(read_nfs),
    [READING_FUSE] = READER(read_fuse),           [READING_FUSE_SERVER] = READER(read_fuse_server),
    [READING_MESSAGE] = READER(read_kernel_log),  [READING_LOAD] = READER(read_host),
};

typedef struct ReadersCall {
    ReadingKind kind;
    char *subject;
    ReadingsDone done;
    void *userdata;
} ReadersCall;

void readers_read(int root_fd, const ReadingRequest *request, Readings *out) {
    size_t first = out->count;
    readers[request->kind].read(root_fd, request, out);
    for (size_t i = first; i < out->count; i++)
        out->items[i].time_mono = clock_now(CLOCK_MONOTONIC);
}

/* The struct goes as its bytes, and is followed by what its pointers lead to. */
static void pack_request(const ReadingRequest *request, Buffer *out) {
    buffer_append(out, request, sizeof(*request));
    buffer_pack_string(out, request->subject);
    resource_pack(&request->resource, out);
    FOREACH(name, request->names.items, request->names.count)
        buffer_pack_string(out, *name);
}

static int run_reader(Job *job) {
    ReadingRequest request;
    if (!cursor_copy(&job->request, &request, sizeof(request)))
        return -EINVAL;
    request.subject = (char *)cursor_string(&job->request);
    request.resource = resource_unpack(&job->request);
    AUTO(strings_done) Strings names = {0};
    for (const char *name; (name = cursor_string(&job->request));)
        strings_add(&names, name);
    request.names = names;

    AUTO(readings_done) Readings readings = {0};
    readers_read(HOST_ROOT, &request, &readings);
    readings_pack(&readings, &job->reply);
    return 0;
}

static void on_reply(int result, Cursor *reply, void *userdata) {
    AUTO(free) ReadersCall *call = userdata;
    AUTO(free) char *subject = call->subject;
    AUTO(readings_done) Readings readings = {0};
    Missing failure = result == -ECANCELED ? MISSING(NOT_READ, "no answer in time") : missing_from_error(result);
    if (result < 0)
        missing_assign(&readings_add(&readings, call->kind, subject)->missing, failure);
    else
        readings_unpack(reply, &readings);
    call->done(&readings, call->userdata);
}

void readers_fetch(Pool *probes, const ReadingRequest *request, ReadingsDone done, void *userdata) {
    assert(readers[request->kind].read);
    ReadersCall *call = NEW(ReadersCall);
    *call = (ReadersCall){request->kind, xstrdup(request->subject), done, userdata};
    AUTO(buffer_done) Buffer packed = {0};
    pack_request(request, &packed);
    JobOrder order = {.kind = &readers[request->kind].job, .request = &packed, .on_reply = on_reply, .userdata = call};
    pool_submit(probes, &order);
}
