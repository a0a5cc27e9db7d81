#include "probe/read_actor.h"

#include <sys/sysmacros.h>

#include "base/word_list.h"
#include "host/cgroup_names.h"
#include "host/host_files.h"
#include "host/pod_names.h"
#include "host/processes.h"
#include "probe/actor_trace.h"
#include "probe/cmdline.h"
#include "probe/mask.h"
#include "probe/mount_resource.h"
#include "probe/read_process.h"

#define MAX_CMDLINE_BYTES 2048
/* An onset may be known only to the sample. */
#define ONSET_SLACK_US (2 * SEC)

static Task *describe(int root_fd, pid_t pid, const char *comm, const char *cgroups, const Buffer *arguments) {
    Task *process = task_new();
    process->pid = process->tid = pid;
    process->comm = xstrdup(comm);
    cgroup_parse(cgroups ?: "", process);
    if (process->pod)
        pod_read_names(root_fd, process);
    cmdline_split(arguments, MAX_CMDLINE_BYTES, &process->cmdline);
    return process;
}

static Task *describe_living(int root_fd, pid_t pid, const Strings *patterns) {
    ProcStatus status;
    if (proc_read_status(root_fd, &status, "proc/%d/status", pid) < 0)
        return NULL;
    AUTO(free) char *cgroups = host_read(root_fd, "proc/%d/cgroup", pid);
    AUTO(buffer_done) Buffer arguments = {0};
    cmdline_read(root_fd, pid, pid, patterns, &arguments);
    return describe(root_fd, status.pid, status.comm, cgroups, &arguments);
}

/* Half an argument may be half a secret that the mask cannot know for one. */
static void take_arguments(const struct actor_record *record, const Strings *patterns, Buffer *out) {
    const char *last = memrchr(record->arguments, '\0', MIN(record->argument_bytes, ACTOR_ARGUMENT_BYTES));
    AUTO(buffer_done) Buffer whole = {0};
    buffer_append(&whole, record->arguments, last ? last - record->arguments + 1 : 0);
    if (patterns)
        mask_cmdline(buffer_string(&whole), whole.length, patterns, out);
    else
        buffer_append(out, buffer_string(&whole), whole.length);
    if (record->argument_bytes >= ACTOR_ARGUMENT_BYTES)
        buffer_append(out, CMDLINE_CUT_MARK, sizeof(CMDLINE_CUT_MARK));
}

static Task *describe_traced(int root_fd, const struct actor_record *record, const Strings *patterns) {
    AUTO(free) char *cgroups = path_parts_join("0::", record->cgroup, record->cgroup_bytes);
    AUTO(buffer_done) Buffer arguments = {0};
    take_arguments(record, patterns, &arguments);
    AUTO(free) char *comm = xstrndup(record->comm, sizeof(record->comm));
    return describe(root_fd, record->pid, comm, cgroups, &arguments);
}

static void look_up(const ReadingRequest *request, enum actor_call call, uint64_t object, struct actor_record *latest) {
    struct actor_record record;
    if (actor_trace_look_up(*request->trace_fd, call, object, &record) && record.time_ns > latest->time_ns)
        *latest = record;
}

static void look_up_suspend(int root_fd, const ReadingRequest *request, struct actor_record *latest) {
    AUTO(free)
    char *uuid = host_read(root_fd, "sys/dev/block/%u:%u/dm/uuid", major(request->device), minor(request->device));
    const char *names[] = {request->names.items[0], uuid};
    FOREACH(name, names, ELEMENTS(names))
        if (*name && **name)
            look_up(request, CALL_SUSPEND, hash_bytes(HASH_SEED, *name, strlen(*name)), latest);
    look_up(request, CALL_SUSPEND, request->device, latest);
}

static Actor find_traced(int root_fd, const ReadingRequest *request) {
    struct actor_record record = {0};
    const Mount *mount = request->action == ACTION_FROZE ? mount_of_request(root_fd, request) : NULL;
    if (mount)
        look_up(request, CALL_FREEZE, (uint64_t)major(mount->device) << 20 | minor(mount->device), &record);
    else if (request->action == ACTION_SUSPENDED)
        look_up_suspend(root_fd, request, &record);
    else if (request->action == ACTION_STOPPED)
        look_up(request, CALL_STOP, request->pid, &record);
    if (!record.time_ns)
        return (Actor){0};

    usec_t time = clock_now(CLOCK_REALTIME) - usec_between(record.time_ns / 1000, clock_now(CLOCK_MONOTONIC));
    /* To suspend a map that is suspended succeeds, and the trace cannot tell. */
    bool may_be_second = request->action == ACTION_SUSPENDED && time > request->onset + ONSET_SLACK_US;
    return (Actor){.process = describe_traced(root_fd, &record, request->mask_patterns),
                   .certainty = may_be_second ? CERTAINTY_LIKELY : CERTAINTY_MEASURED,
                   .time = time};
}

bool command_does(const char *command, Action action, const char *object) {
    bool freezes = action == ACTION_FROZE;
    AUTO(free) char *copy = xstrdup(command);
    for (char *rest = copy, *words; (words = strsep(&rest, ";&|\n"));) {
        bool has_program = false, has_verb = false, has_object = false;
        for (const char *word; (word = strsep(&words, " \t'\""));) {
            has_program |= name_in(basename(word), freezes ? "fsfreeze xfs_freeze" : "dmsetup");
            has_verb |= freezes ? streq(word, "-f") || streq(word, "--freeze") : streq(word, "suspend");
            has_object |= streq(freezes ? word : basename(word), object);
        }
        if (has_program && has_verb && has_object)
            return true;
    }
    return false;
}

static bool process_does(int root_fd, pid_t pid, Action action, const char *object) {
    AUTO(buffer_done) Buffer text = {0};
    if (cmdline_read(root_fd, pid, pid, NULL, &text) < 0)
        return false;
    for (char *end; (end = memchr(text.data, '\0', text.length));)
        *end = ' ';
    bool does = command_does(text.data, action, object);
    explicit_bzero(text.data, text.length);
    return does;
}

/* The command itself if it still runs, or else the shell whose command line has it. Of several, the youngest. */
static pid_t find_by_command(int root_fd, const ReadingRequest *request) {
    const char *object =
        request->action == ACTION_FROZE ? resource_host_mount(&request->resource) : request->names.items[0];
    usec_t least_age_us = usec_between(request->onset + ONSET_SLACK_US, clock_now(CLOCK_REALTIME)),
           best_us = USEC_NEVER;
    AUTO(processes_done) Processes all = processes_list(root_fd);
    pid_t best = 0;
    FOREACH(status, all.items, all.count) {
        bool is_tool = name_in(status->comm, "fsfreeze xfs_freeze dmsetup");
        bool is_shell = name_in(status->comm, "sh bash dash zsh ksh") && status->state != 'D';
        if (!(is_tool || is_shell) || !process_does(root_fd, status->pid, request->action, object))
            continue;
        usec_t age_us = process_age(root_fd, status->pid);
        if (age_us >= least_age_us && age_us <= best_us) {
            best = status->pid;
            best_us = age_us;
        }
    }
    return best;
}

static pid_t find_tracer(int root_fd, pid_t pid) {
    AUTO(free) char *status = host_read(root_fd, "proc/%d/status", pid);
    uint64_t tracer = 0;
    if (status && strstr(status, "\nState:\tt"))
        text_find_number(status, "TracerPid:", &tracer);
    return (pid_t)tracer;
}

void read_actor(int root_fd, const ReadingRequest *request, Reading *reading) {
    Actor *actor = &reading->actor;
    bool is_call = request->action < FIRST_ACTION_BY_SHARE;
    pid_t pid = !is_call ? request->pid : request->action == ACTION_STOPPED ? find_tracer(root_fd, request->pid) : 0;
    if (!pid && request->trace_fd)
        *actor = find_traced(root_fd, request);
    else if (pid && is_call)
        actor->certainty = CERTAINTY_MEASURED;
    if (!pid && !actor->process && request->action != ACTION_STOPPED)
        pid = find_by_command(root_fd, request);
    if (pid)
        actor->process = describe_living(root_fd, pid, request->mask_patterns);

    if (actor->process)
        actor->action = request->action;
    else if (is_call && !request->trace_fd)
        missing_assign(&reading->missing, MISSING(UNSUPPORTED, "only a recorder with BPF traces who did it"));
}
