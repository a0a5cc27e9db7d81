#include "probe/actor_trace.h"

#ifdef HAVE_BPF

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "base/loop.h"
#include "host/bpf_load.h"
#include "host/host_files.h"
#include "host/processes.h"

#include "actor_trace.skel.h"

typedef struct KernelProbe {
    ActorTrace *trace;
    int fd; /* of its perf event, or -1 */
} KernelProbe;

struct ActorTrace {
    Pool *probes;
    struct actor_trace_bpf *skeleton;
    int map_fd;
    KernelProbe freeze, suspend;
    uint64_t modules_loaded; /* when device-mapper was last looked for */
    unsigned under_way;
};

/* To place a probe takes locks that a stalled kernel may hold, so a helper does it. The request names the module that
 * has the function unless it is built in. */
static int run_attach(Job *job) {
    const char *module = cursor_string(&job->request), *function = cursor_string(&job->request);
    AUTO(free) char *type = host_read(HOST_ROOT, "sys/bus/event_source/devices/kprobe/type");
    AUTO(strings_done)
    Strings entries = module ? host_list(HOST_ROOT, SIZE_MAX, "sys/module/%s", module) : (Strings){0};
    if (!type || (module && entries.count == 0))
        return -ENOENT;
    AUTO(free)
    char *name = strings_have(&entries, "initstate") ? xasprintf("%s:%s", module, function) : xstrdup(function);
    struct perf_event_attr event = {.type = strtoul(type, NULL, 10), .size = sizeof(event), .config1 = (uintptr_t)name};
    AUTO(close) int fd = (int)syscall(SYS_perf_event_open, &event, -1, 0, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, job->fds[0]) < 0)
        return -errno;
    return job_send_part(job, NULL, &fd, 1);
}

static const JobKind attach_job = {run_attach, 10 * SEC, 0};

static void on_attached(JobPart *part, void *userdata) {
    if (part->fd_count == 1)
        ((KernelProbe *)userdata)->fd = TAKE_FD(part->fds[0]);
}

static void on_attach_done(int result, void *userdata) {
    ((KernelProbe *)userdata)->trace->under_way--;
    if (result < 0 && result != -ENOENT && result != -ECANCELED)
        log_debug("cannot trace who freezes or suspends: %s", pool_strerror(result));
}

static void attach(KernelProbe *probe, const struct bpf_program *program, const char *module, const char *function) {
    AUTO(buffer_done) Buffer request = {0};
    buffer_pack_string(&request, module);
    buffer_pack_string(&request, function);
    int fd = bpf_program__fd(program);
    probe->trace->under_way++;
    pool_submit(probe->trace->probes, &(JobOrder){.kind = &attach_job,
                                                  .request = &request,
                                                  .fds = &fd,
                                                  .fd_count = 1,
                                                  .on_part = on_attached,
                                                  .on_done = on_attach_done,
                                                  .userdata = probe});
}

static void attach_to_mapper(ActorTrace *trace) {
    trace->modules_loaded = trace->skeleton->bss->modules_loaded;
    attach(&trace->suspend, trace->skeleton->progs.on_suspend, "dm_mod", "dev_suspend");
}

static int load(struct actor_trace_bpf *skeleton) {
    if (!skeleton || !(skeleton->rodata->own_namespace = own_pid_namespace()))
        return -errno;
    int r = actor_trace_bpf__load(skeleton);
    if (r < 0)
        return r;
    /* A kernel without modules has no such tracepoint. */
    skeleton->links.on_module = bpf_program__attach(skeleton->progs.on_module);
    skeleton->links.on_signal = bpf_program__attach(skeleton->progs.on_signal);
    return skeleton->links.on_signal ? 0 : -errno;
}

ActorTrace *actor_trace_start(Pool *probes, usec_t deadline_mono) {
    bpf_load_begin();
    struct actor_trace_bpf *skeleton = actor_trace_bpf__open();
    int r = load(skeleton);
    if (r < 0) {
        AUTO(free) char *why = bpf_load_failure(r);
        log_notice("who freezes, suspends or stops something is only inferred, as that cannot be traced: %s", why);
        actor_trace_bpf__destroy(skeleton);
        return NULL;
    }

    ActorTrace *trace = NEW(ActorTrace);
    *trace = (ActorTrace){probes, skeleton, bpf_map__fd(skeleton->maps.actors), {trace, -1}, {trace, -1}, 0, 0};
    attach(&trace->freeze, skeleton->progs.on_freeze, NULL, "freeze_super");
    attach_to_mapper(trace);
    loop_wait(pool_event(probes), &trace->under_way, deadline_mono);
    return trace;
}

void actor_trace_refresh(ActorTrace *trace) {
    if (trace && trace->suspend.fd < 0 && trace->under_way == 0 &&
        trace->modules_loaded != trace->skeleton->bss->modules_loaded)
        attach_to_mapper(trace);
}

void actor_trace_free(ActorTrace *trace) {
    if (!trace)
        return;
    close_cleanup(&trace->freeze.fd);
    close_cleanup(&trace->suspend.fd);
    actor_trace_bpf__destroy(trace->skeleton);
    free(trace);
}

const int *actor_trace_map(const ActorTrace *trace) {
    return trace ? &trace->map_fd : NULL;
}

bool actor_trace_look_up(int map_fd, enum actor_call call, uint64_t object, struct actor_record *ret) {
    return bpf_map_lookup_elem(map_fd, &(struct actor_key){call, object}, ret) == 0 && ret->time_ns;
}

#else

ActorTrace *actor_trace_start(Pool *probes, usec_t deadline_mono) {
    (void)probes, (void)deadline_mono;
    return NULL;
}

void actor_trace_refresh(ActorTrace *trace) {
    (void)trace;
}

void actor_trace_free(ActorTrace *trace) {
    (void)trace;
}

const int *actor_trace_map(const ActorTrace *trace) {
    (void)trace;
    return NULL;
}

bool actor_trace_look_up(int map_fd, enum actor_call call, uint64_t object, struct actor_record *ret) {
    (void)map_fd, (void)call, (void)object, (void)ret;
    return false;
}

#endif
