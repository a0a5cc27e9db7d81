#include "probe/traced_resource.h"

#include "host/block_device.h"
#include "host/mount_cache.h"
#include "probe/resource_find.h"

typedef struct ResourceCall {
    Task *task;
    TaskDone done;
    void *userdata;
} ResourceCall;

/* The ids of mounts are soon used again, and the mounts of a container end with it. */
static Operand operand_of(const ResourceQuery *query, const TracedFile *file) {
    const MountTable *host = mount_cache_host(HOST_ROOT, query->asked_mono);
    const Mount *mount = mounts_find_id(host, file->mount_id);
    if (!mount)
        mount = mounts_find_id(mount_cache_task(HOST_ROOT, query->pid, query->tid, NULL, NULL, query->asked_mono),
                               file->mount_id);
    Operand operand = {.mount_id = -1, .rank = OPERAND_NAMED};
    if (mount && mount->device == file->device && file->path) {
        bool is_root = streq(mount->point, "/");
        operand.path =
            xasprintf("%s%s", is_root ? "" : mount->point, streq(file->path, "/") && !is_root ? "" : file->path);
        operand.mount_id = mount->id;
        return operand;
    }

    if (!mount || mount->device != file->device)
        mount = mounts_find_device(host, file->device);
    AUTO(free) char *disk = mount ? NULL : block_device_from_number(HOST_ROOT, file->device);
    if (mount) {
        operand.path = xstrdup(mount->point);
        operand.mount_id = mount->id;
        operand.stale = true;
    } else if (disk) {
        operand.path = block_device_path(HOST_ROOT, disk);
    }
    return operand;
}

static int run_resource(Job *job) {
    ResourceQuery query;
    TracedFile file;
    if (!cursor_copy(&job->request, &query, sizeof(query)) || !cursor_copy(&job->request, &file, sizeof(file)))
        return -EINVAL;
    file.path = (char *)cursor_string(&job->request);

    AUTO(operands_done) Operands operands = {0};
    Operand operand = file.device ? operand_of(&query, &file) : (Operand){0};
    if (operand.path)
        *ARRAY_PUSH(operands.items, operands.count) = operand;
    else
        missing_assign(&operands.trouble, MISSING(NOT_NAMED, "the trace found no file"));
    Resource resource = {0};
    missing_pack(resource_find(HOST_ROOT, &query, &operands, &resource), &job->reply);
    resource_pack(&resource, &job->reply);
    resource_done(&resource);
    return 0;
}

static const JobKind resource_job = {run_resource, SEC, 0}; /* the mount namespaces' lock */

static void on_reply(int result, Cursor *reply, void *userdata) {
    AUTO(free) ResourceCall *call = userdata;
    task_set_missing(call->task, FIELD_RESOURCE, result < 0 ? missing_from_error(result) : missing_unpack(reply));
    Resource resource = result < 0 ? (Resource){0} : resource_unpack(reply);
    resource_assign(&call->task->resource, &resource);
    call->done(call->task, call->userdata);
    task_unref(call->task);
}

/* The trace takes any first argument for a descriptor. With two of them, it cannot tell which one is waited on. */
static bool is_file_of_the_wait(const TracedFile *file, const ResourceQuery *query) {
    const Argument *first = &query->arguments[0];
    return file->from_lookup || (first->kind == ARGUMENT_DESCRIPTOR && first->index == 0 &&
                                 (query->arguments[1].kind == ARGUMENT_NONE || first->access == query->access));
}

void traced_resource_fetch(Pool *probes, const TracedWait *wait, TaskDone done, void *userdata) {
    static QueryMemo memo;
    ResourceQuery query;
    if (!resource_query_make(wait->task, &memo, &query)) {
        done(wait->task, userdata);
        return;
    }
    TracedFile file = is_file_of_the_wait(&wait->file, &query) ? wait->file : (TracedFile){0};
    AUTO(buffer_done) Buffer request = {0};
    buffer_append(&request, &query, sizeof(query));
    buffer_append(&request, &file, sizeof(file));
    buffer_pack_string(&request, file.path);

    ResourceCall *call = NEW(ResourceCall);
    *call = (ResourceCall){task_ref(wait->task), done, userdata};
    task_set_missing(wait->task, FIELD_RESOURCE, MISSING(NOT_READ, "not read yet"));
    pool_submit(
        probes,
        &(JobOrder){.kind = &resource_job, .target = 1, .request = &request, .on_reply = on_reply, .userdata = call});
}
