#include "probe/readers.h"

#include "host/host_files.h"
#include "probe/read_actor.h"
#include "probe/read_block.h"
#include "probe/read_cgroup.h"
#include "probe/read_connection.h"
#include "probe/read_cpu.h"
#include "probe/read_fuse.h"
#include "probe/read_host.h"
#include "probe/read_map.h"
#include "probe/read_nbd.h"
#include "probe/read_nfs.h"
#include "probe/read_process.h"

/* For a search through all processes or cgroups, and for a query that may have to wait for its module. */
#define SEARCH_US (3 * SEC)

static int run_reader(Job *job);
#define JOB(timeout) .job = {.run = run_reader, .timeout_us = (timeout)}

/* Each is a kind of job of its own, so that one which hangs costs only its own reading. */
static const struct ReaderKind {
    JobKind job;
    void (*read)(int root_fd, const ReadingRequest *request, Reading *reading);
    void (*read_several)(int root_fd, const ReadingRequest *request, Readings *out);
} readers[READING_OTHER] = {
    [READING_DEVICE] = {JOB(SEC), .read = read_block_device},
    [READING_MAP] = {JOB(SEC), .read = read_map},
    [READING_BACKING_FILE] = {JOB(SEC), .read = read_backing_file},
    [READING_NBD_SERVER] = {JOB(SEARCH_US), .read = read_nbd_server},
    [READING_NFS] = {JOB(SEC), .read = read_nfs},
    [READING_CONNECTION] = {JOB(SEARCH_US), .read = read_connection},
    [READING_NFS_CALLS] = {JOB(SEC), .read = read_nfs_calls},
    [READING_FUSE] = {JOB(SEC), .read = read_fuse},
    [READING_FUSE_SERVER] = {JOB(SEARCH_US), .read = read_fuse_server},
    [READING_PROCESS] = {JOB(SEC), .read = read_process},
    [READING_IO_LIMITS] = {JOB(SEARCH_US), .read = read_io_limits},
    [READING_MEMORY_LIMIT] = {JOB(SEC), .read = read_memory_limit},
    [READING_CPU_LIMIT] = {JOB(SEC), .read = read_cpu_limit},
    [READING_CPU_USERS] = {JOB(SEARCH_US), .read = read_cpu_users},
    [READING_SWAP] = {JOB(SEC), .read = read_swap},
    [READING_SUSPECTS] = {JOB(SEARCH_US), .read = read_suspects},
    [READING_IO_USERS] = {JOB(SEARCH_US), .read = read_io_users},
    [READING_ACTOR] = {JOB(SEARCH_US), .read = read_actor},
    [READING_MESSAGE] = {JOB(SEC), .read_several = read_kernel_log},
    [READING_LOAD] = {JOB(SEC), .read_several = read_host},
};

typedef struct ReadersCall {
    ReadingKind kind;
    char *subject;
    ReadingsDone done;
    void *userdata;
} ReadersCall;

void readers_read(int root_fd, const ReadingRequest *request, Readings *out) {
    const struct ReaderKind *reader = &readers[request->kind];
    size_t first = out->count;
    if (reader->read)
        reader->read(root_fd, request, readings_add(out, request->kind, request->subject));
    else
        reader->read_several(root_fd, request, out);
    for (size_t i = first; i < out->count; i++)
        out->items[i].time_mono = clock_now(CLOCK_MONOTONIC);
}

static void pack_strings(const Strings *strings, Buffer *out) {
    for (size_t i = 0; strings && i < strings->count; i++)
        buffer_pack_string(out, strings->items[i]);
    buffer_pack_string(out, NULL);
}

static Strings unpack_strings(Cursor *cursor) {
    Strings strings = {0};
    for (const char *text; (text = cursor_string(cursor));)
        strings_add(&strings, text);
    return strings;
}

/* The struct goes as its bytes, and is followed by what its pointers lead to. */
static void pack_request(const ReadingRequest *request, Buffer *out) {
    buffer_append(out, request, sizeof(*request));
    buffer_pack_string(out, request->subject);
    resource_pack(&request->resource, out);
    pack_strings(&request->names, out);
    pack_strings(request->mask_patterns, out);
}

static int run_reader(Job *job) {
    ReadingRequest request;
    if (!cursor_copy(&job->request, &request, sizeof(request)))
        return -EINVAL;
    request.subject = (char *)cursor_string(&job->request);
    request.resource = resource_unpack(&job->request);
    AUTO(strings_done) Strings names = unpack_strings(&job->request);
    request.names = names;
    AUTO(strings_done) Strings patterns = unpack_strings(&job->request);
    request.mask_patterns = request.mask_patterns ? &patterns : NULL;
    request.trace_fd = job->fd_count > 0 ? job->fds : NULL;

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
    assert(readers[request->kind].job.run);
    ReadersCall *call = NEW(ReadersCall);
    *call = (ReadersCall){request->kind, xstrdup(request->subject), done, userdata};
    AUTO(buffer_done) Buffer packed = {0};
    pack_request(request, &packed);
    pool_submit(probes, &(JobOrder){.kind = &readers[request->kind].job,
                                    .target = request->subject ? hash_string(HASH_SEED, request->subject) : 0,
                                    .request = &packed,
                                    .fds = request->trace_fd,
                                    .fd_count = request->trace_fd != NULL,
                                    .on_reply = on_reply,
                                    .userdata = call});
}
