#include "recorder/state.h"

#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <signal.h>

#include "base/file.h"
#include "host/proc_parse.h"
#include "host/processes.h"
#include "store/format/decode_root.h"
#include "store/format/encode.h"

#define MAX_FILE_BYTES ((size_t)1 << 20)
/* 1.0.0 reads no larger file, so the roots get only a part of it. The warnings come first. */
#define MAX_ROOTS_BYTES (MAX_FILE_BYTES / 4)
#define MAX_TEXT_BYTES 512
#define ROOT_POSITION 11 /* in an incident's entry */
#define REFRESH_OF_1_0_0_US (10 * SEC)

static int read_start_ticks(pid_t pid, uint64_t *ret) {
    AUTO(free) char *path = xasprintf("/proc/%d/stat", pid);
    AUTO(buffer_done) Buffer text = {0};
    ProcStat stat;
    int r = read_file_at(AT_FDCWD, path, 4096, &text);
    if (r < 0 || (r = proc_parse_stat(buffer_string(&text), &stat)) < 0)
        return r;
    *ret = stat.start_ticks;
    return 0;
}

State state_for_here(void) {
    State state = {.pid = getpid(), .pid_namespace = own_pid_namespace()};
    read_start_ticks(state.pid, &state.start_ticks);
    AUTO(buffer_done) Buffer id = {0};
    if (read_file_at(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 36, &id) >= 0)
        string_copy(state.boot_id, sizeof(state.boot_id), buffer_string(&id));
    return state;
}

void state_done(State *state) {
    handover_done(&state->handover);
    strings_done(&state->in_kernel_log);
    *state = (State){0};
}

static json_t *encode_root(const KnownIncident *known) {
    Packer packer = {.text_limit = MAX_TEXT_BYTES};
    return json_pack("{sIsososisosb}", "key", (json_int_t)known->root_key, "path", encode_path(&known->path, &packer),
                     "actor", encode_actor(&known->actor, &packer), "relapses", known->relapses, "resource",
                     encode_resource(&known->resource, &packer), "unconfirmed", known->is_unconfirmed);
}

static void decode_root(const json_t *object, KnownIncident *known) {
    known->root_key = (uint64_t)json_integer_value(json_object_get(object, "key"));
    decode_path(json_object_get(object, "path"), &known->path);
    known->actor = decode_actor(json_object_get(object, "actor"));
    known->relapses = json_get_count(object, "relapses");
    decode_resource(json_object_get(object, "resource"), &known->resource);
    known->is_unconfirmed = json_get_flag(object, "unconfirmed");
}

/* To build a thousand of these as JSON values would take longer than the scan of their tasks. */
static void print_waits(const Handover *handover, Buffer *out) {
    AUTO(buffer_done) Buffer id = {0};
    FOREACH(wait, handover->waits, handover->wait_count) {
        bool is_first = wait == handover->waits;
        if (is_first || !streq(wait->incident_id, wait[-1].incident_id)) {
            buffer_truncate(&id, 0);
            json_print(json_text(wait->incident_id), &id);
        }
        buffer_printf(out, "%s[%d,%" PRId64 ",\"%s\",%" PRId64 ",%" PRId64 ",%s,%s]", is_first ? "" : ",", wait->tid,
                      (int64_t)wait->started, cause_name(wait->cause), (int64_t)wait->switches,
                      (int64_t)wait->began_mono, wait->exact ? "true" : "false", id.data);
    }
}

void state_encode(const State *state, Buffer *out) {
    json_t *incidents = json_array();
    size_t roots_bytes = 0;
    FOREACH(known, state->handover.incidents, state->handover.incident_count) {
        AUTO(buffer_done) Buffer summary = {0};
        text_escape(&summary, known->summary);
        json_t *entry = json_pack("[sIbsIIiiisb]", known->id, (json_int_t)known->key, known->kind == INCIDENT_STUCK,
                                  cause_name(known->cause), (json_int_t)known->start, (json_int_t)known->peak_time,
                                  known->peak_tasks, known->blocked_tasks, known->first_tid, buffer_string(&summary),
                                  strings_have(&state->in_kernel_log, known->id));
        AUTO(json_decref) json_t *root = encode_root(known);
        roots_bytes += json_dumpb(root, NULL, 0, JSON_COMPACT);
        if (roots_bytes <= MAX_ROOTS_BYTES)
            json_array_append(entry, root);
        json_array_append_new(incidents, entry);
    }
    json_t *root = json_pack("{sosIsIsIsbsbso}", "boot_id", json_text(state->boot_id), "pid_namespace",
                             (json_int_t)state->pid_namespace, "time_mono", (json_int_t)state->handover.time_mono,
                             "period_us", (json_int_t)state->period_us, "running", state->running, "log_writable",
                             state->log_writable, "incidents", incidents);
    json_put(root, "pid", json_count(state->pid));
    json_put(root, "start_ticks", json_count(state->start_ticks));
    json_put(root, "scan_errno", json_count(-state->scan_error));
    json_put(root, "warning", *state->warning ? json_text(state->warning) : NULL);
    json_print_open(root, "waits", out);
    print_waits(&state->handover, out);
    buffer_puts(out, "]}\n");
}

void state_encode_public(const State *state, Buffer *out) {
    State public = *state;
    public.handover = (Handover){.time_mono = state->handover.time_mono};
    FOREACH(known, state->handover.incidents, state->handover.incident_count) {
        KnownIncident bare = {.key = known->key,
                              .kind = known->kind,
                              .cause = known->cause,
                              .start = known->start,
                              .peak_time = known->peak_time,
                              .peak_tasks = known->peak_tasks,
                              .blocked_tasks = known->blocked_tasks,
                              .is_unconfirmed = known->is_unconfirmed};
        const CauseInfo *cause = cause_info(known->cause);
        string_copy(bare.id, sizeof(bare.id), known->id);
        snprintf(bare.summary, sizeof(bare.summary), "Tasks wait for %s.", cause->plural ?: cause->waits_for);
        handover_add_incident(&public.handover, &bare);
    }
    state_encode(&public, out);
    handover_done(&public.handover);
}

/* A later version may append to an entry. One that cannot be read is left out. */
static void decode_wait(json_t *entry, State *state) {
    KnownWait wait = {0};
    json_int_t started, switches, began_mono;
    const char *cause, *id;
    int exact;
    if (json_unpack(entry, "[iIsIIbs]", &wait.tid, &started, &cause, &switches, &began_mono, &exact, &id) < 0 ||
        cause_from_name(cause, &wait.cause) < 0 || wait.tid <= 0 || strlen(id) >= sizeof(wait.incident_id))
        return;
    wait.started = started;
    wait.switches = switches;
    wait.began_mono = began_mono;
    wait.exact = exact;
    string_copy(wait.incident_id, sizeof(wait.incident_id), id);
    *ARRAY_PUSH(state->handover.waits, state->handover.wait_count) = wait;
}

static void decode_incident(json_t *entry, State *state) {
    KnownIncident known = {0};
    json_int_t key, start, peak_time;
    const char *id, *cause, *summary;
    int stuck, in_kernel_log;
    if (json_unpack(entry, "[sIbsIIiiisb]", &id, &key, &stuck, &cause, &start, &peak_time, &known.peak_tasks,
                    &known.blocked_tasks, &known.first_tid, &summary, &in_kernel_log) < 0 ||
        cause_from_name(cause, &known.cause) < 0 || strlen(id) >= sizeof(known.id))
        return;
    known.key = key;
    if (in_kernel_log)
        strings_add(&state->in_kernel_log, id);
    known.kind = stuck ? INCIDENT_STUCK : INCIDENT_SLOW;
    known.start = start;
    known.peak_time = peak_time;
    string_copy(known.id, sizeof(known.id), id);
    string_copy(known.summary, sizeof(known.summary), summary);
    decode_root(json_array_get(entry, ROOT_POSITION), &known);
    *ARRAY_PUSH(state->handover.incidents, state->handover.incident_count) = known;
}

int state_decode(const char *text, size_t length, State *ret) {
    json_t *root = json_loadb(text, length, 0, NULL), *waits, *incidents, *entry;
    json_int_t pid_namespace, time_mono, period_us;
    const char *boot_id;
    int running, log_writable;
    if (json_unpack(root, "{sssIsIsIsbsbsoso}", "boot_id", &boot_id, "pid_namespace", &pid_namespace, "time_mono",
                    &time_mono, "period_us", &period_us, "running", &running, "log_writable", &log_writable, "waits",
                    &waits, "incidents", &incidents) < 0 ||
        strlen(boot_id) >= sizeof(ret->boot_id)) {
        json_decref(root);
        return -EBADMSG;
    }

    *ret = (State){.pid_namespace = pid_namespace,
                   .handover.time_mono = time_mono,
                   .period_us = period_us,
                   .running = running,
                   .log_writable = log_writable,
                   .pid = (pid_t)json_get_count(root, "pid"),
                   .start_ticks = json_get_u64(root, "start_ticks"),
                   .scan_error = -(int)json_get_count(root, "scan_errno")};
    string_copy(ret->warning, sizeof(ret->warning), json_get_text(root, "warning") ?: "");
    string_copy(ret->boot_id, sizeof(ret->boot_id), boot_id);
    size_t i;
    json_array_foreach(waits, i, entry)
        decode_wait(entry, ret);
    json_array_foreach(incidents, i, entry)
        decode_incident(entry, ret);
    json_decref(root);
    return 0;
}

int state_load(const char *spool_path, bool any_namespace, State *ret) {
    AUTO(free) char *path = xasprintf("%s/" STATE_FILE, spool_path);
    AUTO(free) char *public_path = xasprintf("%s/" PUBLIC_STATE_FILE, spool_path);
    AUTO(buffer_done) Buffer text = {0};
    AUTO(state_done) State state = {0}, here = state_for_here();
    int r = read_file_at(AT_FDCWD, path, MAX_FILE_BYTES, &text);
    if (r == -EACCES)
        r = read_file_at(AT_FDCWD, public_path, MAX_FILE_BYTES, &text);
    if (r >= 0)
        r = state_decode(buffer_string(&text), text.length, &state);
    if (r < 0)
        return r;
    if (!streq(state.boot_id, here.boot_id) || (state.pid_namespace != here.pid_namespace && !any_namespace))
        return -ESTALE;
    *ret = TAKE_VALUE(state, (State){0});
    return 0;
}

static int check_process(const State *state) {
    ProcStatus status;
    uint64_t start_ticks;
    /* With hidepid, /proc does not show the process. Signal 0 is not sent, and only asks whether it is there. */
    if (proc_read_status(AT_FDCWD, &status, "/proc/%d/status", state->pid) < 0 ||
        read_start_ticks(state->pid, &start_ticks) < 0)
        return kill(state->pid, 0) < 0 && errno == ESRCH ? -EOWNERDEAD : 0;
    bool is_another = state->start_ticks && start_ticks != state->start_ticks;
    if (is_another || status.kill_pending || status.state == 'Z' || status.state == 'X')
        return -EOWNERDEAD;
    return status.state == 'T' ? -EINTR : 0;
}

int state_check_recorder(const State *state, usec_t now_mono) {
    if (!state->running)
        return -ESRCH;
    int r = state->pid && state->pid_namespace == own_pid_namespace() ? check_process(state) : 0;
    if (r < 0 || state->scan_error)
        return r;
    usec_t refresh_us = state->pid ? STATE_REFRESH_US : REFRESH_OF_1_0_0_US;
    return now_mono < state->handover.time_mono + 2 * refresh_us + 2 * state->period_us ? 0 : -ETIME;
}
