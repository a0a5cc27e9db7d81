#include <sys/utsname.h>

#include "base/log.h"
#include "commands/capture_options.h"
#include "commands/now_check.h"
#include "commands/now_inputs.h"
#include "diagnose/pasted_incidents.h"
#include "diagnose/progress.h"
#include "present/terminal.h"
#include "track/one_shot.h"

/* With the time to load BPF and to stop the helpers, the answer comes within 2 s whatever hangs. */
#define PATIENCE_US SEC
#define USER_STACK_PATIENCE_US (3 * SEC)

static const char help[] =
    "Usage: kstacks now [OPTIONS]\n"
    "\n"
    "Takes one look at the tasks in D and R, and says what they wait for and because of whom. Without root it\n"
    "shows what it can, and says what is missing.\n"
    "\n"
    "Options:\n"
    "  -p, --pid PID      only this process, and the tasks that it waits for\n"
    "  --json             for programs\n"
    "  --check            ask the running recorder for its open incidents, and answer as a Nagios plugin:\n"
    "                     0 none stuck, 1 the log cannot be written, 2 tasks are stuck, 3 no recorder\n"
    "  --no-pager         do not page the output\n" CAPTURE_OPTIONS_HELP
    "  --log-dir DIR      that of the recorder to ask (/var/log/kstacks)\n"
    "\n"
    "Examples:\n"
    "  sudo kstacks now\n"
    "  sudo kstacks now -p 4242 --user-stacks\n"
    "  sudo kstacks now --states D --json | jq -r '.tasks[].cause'\n";

typedef struct NowOptions {
    Overrides overrides;
    pid_t pid;
    bool json, check, no_pager;
} NowOptions;

/* The kernel knows since when a task sleeps. The recorder also knows of the tries before that. */
static void date_wait(Task *task, const Sample *sample, const State *state) {
    task->waited_us = task->sched.asleep_us;
    task->since_exact = task->sched.asleep_us && !wait_retries(task);
    FOREACH(known, state->waits, state->wait_count) {
        if (!known_wait_goes_on(known, task, sample->time_mono))
            continue;
        usec_t waited_us = usec_between(known->began_mono, sample->time_mono);
        if (waited_us > task->waited_us && !task->since_exact) {
            task->waited_us = waited_us;
            task->since_exact = known->exact;
        }
        if (known->cause == CAUSE_KERNEL_SPIN) {
            task->cause = known->cause;
        }
        break;
    }
    if (task_is_blocked(task))
        task->since = usec_between(task->waited_us, sample->time);
    else
        task->waited_us = task->since_exact = 0;
}

/* An incident that the recorder has open keeps its id here, for `kstacks report --incident`. */
static void name_incident(Incident *incident, const State *state) {
    FOREACH(known, state->waits, state->wait_count)
        if (*known->incident_id && known->tid == incident->first_tid && incident->kind == INCIDENT_STUCK)
            string_copy(incident->id, sizeof(incident->id), known->incident_id);
}

static bool process_exists(pid_t pid) {
    AUTO(free) char *path = xasprintf("/proc/%d", pid);
    return access(path, F_OK) == 0;
}

static int look(const NowOptions *request, const Inputs *inputs) {
    const CaptureSettings *capture = &inputs->settings.capture;
    if (request->pid && !process_exists(request->pid)) {
        log_error("there is no process %d", request->pid);
        return EXIT_FAILURE;
    }
    AUTO(session_close) Session session = {0};
    Sample sample;
    usec_t patience_us = capture->user_stacks ? USER_STACK_PATIENCE_US : PATIENCE_US;
    if (session_open(&session, capture->engine, false) < 0 ||
        snapshot_take(&session, capture, request->pid, patience_us, &sample) < 0)
        return EXIT_FAILURE;

    struct utsname system = {0};
    uname(&system);
    AUTO(task_list_done) TaskList tasks = sample.tasks;
    FOREACH(task, tasks.items, tasks.count)
        date_wait(*task, &sample, &inputs->state);
    AUTO(incident_list_done) IncidentList incidents = look_diagnose(&tasks, sample.time, inputs->settings.after_us);
    FOREACH(incident, incidents.items, incidents.count) {
        (*incident)->host = xstrdup(system.nodename);
        name_incident(*incident, &inputs->state);
    }

    AUTO(strings_done) Strings notes = {0};
    if (!may_read_kernel_stacks())
        strings_add(&notes, "Kernel stacks, and so the causes, are missing: they need root.");
    unsigned unexamined = engine_unexamined(session.engine);
    if (unexamined > 0) {
        AUTO(free)
        char *note = xasprintf("%u task%s not examined in time: waits for FUSE or a thaw may be missing.", unexamined,
                               unexamined == 1 ? " was" : "s were");
        strings_add(&notes, note);
    }
    Diagnosis result = {
        .host = system.nodename,
        .engine = engine_name(session.engine),
        .time = sample.time,
        .threads = sample.threads,
        .omitted = sample.omitted,
        .tasks = tasks,
        .incidents = incidents,
        .notes = notes,
    };
    AUTO(buffer_done) Buffer out = {0};
    TextStyle style = terminal_style();
    if (request->json)
        present_diagnosis_json(&result, &out);
    else
        present_diagnosis_text(&result, &style, &out);
    session_close(&session);

    int r = terminal_print(&out, !request->json && !request->no_pager);
    return r < 0 && log_error_errno(r, "cannot write the output") ? EXIT_FAILURE : EXIT_SUCCESS;
}

int command_now(int argc, char **argv) {
    NowOptions request = {0};
    const Option table[] = {
        CAPTURE_OPTIONS(&request.overrides),
        {"pid", 'p', required_argument, option_pid, .target = &request.pid,
         .complaint = "-p: '%s' is not a process id"},
        {"json", 0, no_argument, option_flag, .target = &request.json},
        {"check", 0, no_argument, option_flag, .target = &request.check},
        {"no-pager", 0, no_argument, option_flag, .target = &request.no_pager},
    };
    int status = options_parse(&(CommandSyntax){help, table, .option_count = ELEMENTS(table)}, argc, argv, NULL);
    if (status != GO_ON)
        return status;
    if (request.check && (request.json || request.pid))
        return usage_error(argv[0], "--check goes with neither --json nor -p");

    AUTO(inputs_free) Inputs *inputs = inputs_read(&request.overrides);
    if (request.check)
        return now_check(inputs);
    if (inputs->config_error) {
        log_error("%s", inputs->config_error);
        return EXIT_USAGE;
    }
    return look(&request, inputs);
}
