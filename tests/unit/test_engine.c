/* Both engines over many scans, against real tasks in a PID namespace of the test's own. */
#include "unit.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/loop.h"
#include "probe/session.h"
#include "scan/proc_table.h"

#define TIMEOUT_US MINUTE
#define THREADS 8

/* Each byte on `orders` sends one of its threads into vfork, and each on `releases` ends one such wait. */
typedef struct Target {
    pid_t pid;
    int orders[2], releases[2];
} Target;

typedef struct Scene {
    EngineKind kind;
    Session session;
    ScanOptions options;
    Target target;
    Sample sample;
} Scene;

static void *obey(void *userdata) {
    Target *target = userdata;
    for (char byte; read(target->orders[0], &byte, 1) == 1;) {
        /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
        pid_t child = vfork();
        if (child == 0)
            syscall(SYS_exit, syscall(SYS_read, target->releases[0], &byte, 1));
        /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
        waitpid(child, NULL, 0);
    }
    return NULL;
}

static void *fidget(void *unused) {
    while (usleep(1000) == 0)
        continue;
    return unused;
}

/* With `threads`, the leader adds one that keeps waking, and exits. */
static void target_start(Target *target, int threads) {
    assert_true(pipe(target->orders) == 0 && pipe(target->releases) == 0);
    target->pid = fork();
    if (target->pid != 0)
        return;
    Target *own = memcpy(NEW(Target), target, sizeof(*target));
    setpgid(0, 0);
    if (threads == 0)
        obey(own);
    for (int i = 0; i <= threads; i++)
        pthread_create(&(pthread_t){0}, NULL, i < threads ? obey : fidget, own);
    syscall(SYS_exit, 0);
}

static void target_stop(Target *target) {
    if (!target->pid)
        return;
    kill(target->pid, SIGKILL);
    kill(-target->pid, SIGKILL);
    waitpid(target->pid, NULL, 0);
    /* This process is the namespace's init, and inherits the vfork children. */
    while (waitpid(-target->pid, NULL, 0) > 0)
        continue;
    for (int i = 0; i < 2; i++)
        close(target->orders[i]), close(target->releases[i]);
    target->pid = 0;
}

static void send_bytes(int fd, size_t count) {
    assert_int_equal(write_all(fd, (char[THREADS]){0}, count), 0);
}

/* Counts, without an engine, the threads of `pid` that sleep in vfork and are off their CPU. */
static unsigned count_in_vfork(pid_t pid) {
    AUTO(close) int proc_fd = open("/proc", O_PATH);
    AUTO(buffer_done) Buffer text = {0};
    unsigned count = 0;
    for (pid_t tid = pid; tid < pid + 2 * THREADS; tid++)
        count += proc_read_task_file(proc_fd, pid, tid, "status", &text) == 0 && strstr(text.data, "State:\tD") &&
                 proc_read_task_file(proc_fd, pid, tid, "stack", &text) == 0 && strstr(text.data, "kernel_clone");
    return count;
}

#define AWAIT(condition) \
    for (usec_t end = clock_now(CLOCK_MONOTONIC) + TIMEOUT_US; !(condition); usleep(2000)) \
    assert_true(clock_now(CLOCK_MONOTONIC) < end)

static void block(Scene *scene, unsigned count) {
    unsigned before = count_in_vfork(scene->target.pid);
    send_bytes(scene->target.orders[1], count);
    AWAIT(count_in_vfork(scene->target.pid) == before + count);
}

static void wait_anew(Scene *scene) {
    send_bytes(scene->target.releases[1], 1);
    AWAIT(count_in_vfork(scene->target.pid) == 0);
    block(scene, 1);
}

static Sample *scan_within(Scene *scene, usec_t span_us) {
    task_list_done(&scene->sample.tasks);
    scene->options.deadline_mono = clock_now(CLOCK_MONOTONIC) + span_us;
    assert_int_equal(session_scan(&scene->session, &scene->options, &scene->sample), 0);
    return &scene->sample;
}

static Sample *scan(Scene *scene) {
    return scan_within(scene, TIMEOUT_US);
}

static Task *sampled(const Sample *sample, pid_t tid) {
    Task *task = task_list_find(&sample->tasks, tid);
    assert_non_null(task);
    return task;
}

static Task *scan_for(Scene *scene, pid_t tid) {
    return sampled(scan(scene), tid);
}

static int set_up(void **state) {
    Scene *scene = NEW(Scene);
    *scene = (Scene){.kind = *(EngineKind *)*state, .options = {.states = STATE_D}};
    *state = scene;
    return session_open(&scene->session, scene->kind, false);
}

static int tear_down(void **state) {
    AUTO(free) Scene *scene = *state;
    target_stop(&scene->target);
    task_list_done(&scene->sample.tasks);
    session_close(&scene->session);
    return 0;
}

/* The /proc engine reads as little as it can, and must still miss nothing: here a quiet thread blocks beside a busy
 * one, under a leader that is a zombie. */
static void the_next_scan_sees_each_change(void **state) {
    Scene *scene = *state;
    target_start(&scene->target, THREADS);
    AWAIT(scan(scene)->threads == THREADS + 2);
    for (unsigned count = 1; count <= THREADS; count++) {
        for (int quiet = 0; quiet < 3; quiet++)
            scan(scene);
        block(scene, 1);
        assert_true(scan(scene)->blocked >= count);
        assert_int_equal(scene->sample.threads, THREADS + 2 + count);
    }

    AWAIT(scan(scene)->tasks.count == THREADS);
    FOREACH(task, scene->sample.tasks.items, scene->sample.tasks.count) {
        assert_int_equal((*task)->pid, scene->target.pid);
        assert_non_null((*task)->kernel_stack);
        assert_ptr_equal((*task)->kernel_stack, scene->sample.tasks.items[0]->kernel_stack);
    }
    send_bytes(scene->target.releases[1], THREADS);
    AWAIT(count_in_vfork(scene->target.pid) == 0);
    AWAIT(scan(scene)->blocked == 0);
}

static void one_long_wait_differs_from_two(void **state) {
    Scene *scene = *state;
    target_start(&scene->target, 0);
    usec_t before = clock_now(CLOCK_MONOTONIC);
    block(scene, 1);
    usec_t after = clock_now(CLOCK_MONOTONIC);
    usleep(200 * MSEC);
    AUTO(task_unref) Task *first = task_ref(scan_for(scene, scene->target.pid));
    /* /proc gives no time where it cannot vouch for it. */
    if (first->sched.asleep_us || scene->kind == ENGINE_BPF)
        assert_in_range(scene->sample.time_mono - first->sched.asleep_us,
                        before - 100 * MSEC - (clock_now(CLOCK_MONOTONIC) - scene->sample.time_mono),
                        after + 100 * MSEC);

    Task *same = scan_for(scene, scene->target.pid);
    assert_true(same->sched.birth == first->sched.birth && same->sched.switches == first->sched.switches);
    assert_true(same->sched.progress == first->sched.progress && same->started == first->started);

    wait_anew(scene);
    Task *next = scan_for(scene, scene->target.pid);
    assert_true(next->sched.birth == first->sched.birth && next->sched.switches > first->sched.switches);
    assert_true(next->sched.progress > first->sched.progress && next->started == first->started);
}

static void a_task_is_reused_until_it_runs_or_is_kept(void **state) {
    Scene *scene = *state;
    scene->options.reuses_tasks = scene->options.holders = true;
    target_start(&scene->target, 0);
    block(scene, 1);
    pid_t pid = scene->target.pid;
    AWAIT(scan_for(scene, pid)->sched.is_unchanged);
    AUTO(task_unref) Task *kept = task_ref(sampled(&scene->sample, pid));
    assert_int_equal(sampled(&scene->sample, kept->blocked_by.tid)->ppid, pid);
    assert_ptr_not_equal(scan_for(scene, pid), kept);

    wait_anew(scene);
    const Task *next = scan_for(scene, pid);
    assert_false(next->sched.is_unchanged);
    assert_int_not_equal(next->blocked_by.tid, kept->blocked_by.tid);
}

static Stack *give_stack(pid_t tid, void *userdata) {
    (void)tid;
    return userdata;
}

static void a_slow_task_is_read_whole_only_if_it_lasts_or_moves(void **state) {
    Scene *scene = *state;
    scene->options.holders = true;
    target_start(&scene->target, 0);
    block(scene, 1);
    pid_t pid = scene->target.pid;
    AUTO(stack_unref) Stack *usual = stack_ref(scan_for(scene, pid)->kernel_stack), *other = stack_new();
    scene->options.usual_stack = give_stack;
    scene->options.userdata = usual;
    /* On a starved machine the shortcut may time out. */
    AWAIT((wait_anew(scene), scan_for(scene, pid)->blocked_by.tid == 0 || scene->kind == ENGINE_BPF));
    assert_ptr_equal(sampled(&scene->sample, pid)->kernel_stack, usual);
    assert_int_not_equal(scan_for(scene, pid)->blocked_by.tid, 0);
    assert_true(sampled(&scene->sample, pid)->sched.entry.known);

    scene->options.userdata = other;
    wait_anew(scene);
    assert_int_not_equal(scan_for(scene, pid)->blocked_by.tid, 0);
    assert_ptr_equal(sampled(&scene->sample, pid)->kernel_stack, usual);
}

static void a_reused_id_is_another_task(void **state) {
    Scene *scene = *state;
    target_start(&scene->target, 0);
    block(scene, 1);
    pid_t pid = scene->target.pid;
    uint64_t birth = scan_for(scene, pid)->sched.birth;
    target_stop(&scene->target);
    /* /proc gives start times in clock ticks. */
    usleep(20 * MSEC);

    AUTO(close) int last_pid = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);
    assert_true(dprintf(last_pid, "%d", pid - 1) > 0);
    target_start(&scene->target, 0);
    assert_int_equal(scene->target.pid, pid);
    block(scene, 1);
    assert_int_not_equal(scan_for(scene, pid)->sched.birth, birth);
}

static void what_misses_the_deadline_comes_later(void **state) {
    Scene *scene = *state;
    scan(scene);
    target_start(&scene->target, 0);
    block(scene, 1);
    Task *task = sampled(scan_within(scene, 0), scene->target.pid);
    assert_true(task->state == 'D' && task->comm && task->uid == 0);
    assert_true(!task->kernel_stack != !task_lacks(task, FIELD_KERNEL_STACK));
    AWAIT((task = sampled(scan_within(scene, MSEC), scene->target.pid))->kernel_stack);
    assert_true(task->syscall && task->started && !task_lacks(task, FIELD_KERNEL_STACK) &&
                !task_lacks(task, FIELD_TIMES));
}

static void one_process_comes_whole_with_its_holders(void **state) {
    Scene *scene = *state;
    target_start(&scene->target, THREADS);
    block(scene, 2);
    scene->options = (ScanOptions){.pid = scene->target.pid, .all_states = true};
    AWAIT(scan(scene)->tasks.count == THREADS + 2 && scan_for(scene, scene->target.pid)->state == 'Z');

    scene->options = (ScanOptions){.pid = scene->target.pid, .states = STATE_D, .holders = true};
    for (int round = 0; round < 4; round++) {
        AWAIT(scan(scene)->tasks.count == 4);
        FOREACH(task, scene->sample.tasks.items, scene->sample.tasks.count) {
            Task *child = task_list_find(&scene->sample.tasks, (*task)->blocked_by.tid);
            assert_true((*task)->pid != scene->target.pid ||
                        (child && child->ppid == (*task)->pid && (*task)->blocked_by.certainty == CERTAINTY_MEASURED));
        }
    }
    scene->options.pid = 1 << 21;
    assert_int_equal(scan(scene)->threads, 0);
}

static void a_scan_without_descriptors_fails_and_the_next_works(void **state) {
    Scene *scene = *state;
    target_start(&scene->target, 0);
    block(scene, 1);
    scan(scene);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
    int r = engine_scan(scene->session.engine, &scene->options, NULL, NULL);
    setrlimit(RLIMIT_NOFILE, &limit);
    assert_int_equal(r, -EMFILE);
    assert_non_null(scan_for(scene, scene->target.pid)->kernel_stack);
}

static void addresses_are_spelled_as_kallsyms_has_them(void **state) {
    Scene *scene = *state;
    AUTO(fclose) FILE *file = fopen("/proc/kallsyms", "re");
    char line[1024] = "";
    while (!strstr(line, " T vfs_read\n"))
        assert_non_null(fgets(line, sizeof(line), file));
    uint64_t start = strtoull(line, NULL, 16), addresses[] = {start, start + 5, start, 0x1234};
    if (start == 0)
        skip(); /* kptr_restrict hides the addresses */

    AUTO(stack_unref) Stack *stack = kernel_symbols_resolve(scene->session.symbols, addresses, 4, true);
    assert_non_null(startswith(stack->frames.items[0], "vfs_read+0x0/0x"));
    assert_non_null(startswith(stack->frames.items[1], "vfs_read+0x5/0x"));
    assert_null(startswith(stack->frames.items[2], "vfs_read+"));
    assert_string_equal(stack->frames.items[3], "0x1234");
}

static usec_t ran_after(ProcTable *table, pid_t pid) {
    assert_int_equal(proc_table_refresh(table, 0, false), 0);
    return process_find_thread(proc_table_find(table, pid), pid)->ran_after_mono;
}

static void a_sleep_began_after_the_scan_that_saw_another(void **state) {
    Scene *scene = *state;
    target_start(&scene->target, 0);
    block(scene, 1);
    ProcTable table;
    assert_int_equal(proc_table_init(&table, -1), 0);
    assert_int_equal(ran_after(&table, scene->target.pid), 0);
    usec_t seen_mono = table.time_mono;
    wait_anew(scene);
    assert_int_equal(ran_after(&table, scene->target.pid), seen_mono);
    proc_table_done(&table);
}

static int test_engine(EngineKind kind) {
#define TEST(function) cmocka_unit_test_prestate_setup_teardown(function, set_up, tear_down, &kind)
    const struct CMUnitTest tests[] = {
        TEST(the_next_scan_sees_each_change),
        TEST(one_long_wait_differs_from_two),
        TEST(a_sleep_began_after_the_scan_that_saw_another),
        TEST(a_task_is_reused_until_it_runs_or_is_kept),
        TEST(a_slow_task_is_read_whole_only_if_it_lasts_or_moves),
        TEST(a_reused_id_is_another_task),
        TEST(what_misses_the_deadline_comes_later),
        TEST(one_process_comes_whole_with_its_holders),
        TEST(a_scan_without_descriptors_fails_and_the_next_works),
        TEST(addresses_are_spelled_as_kallsyms_has_them),
    };
    return cmocka_run_group_tests_name(kind == ENGINE_BPF ? "bpf" : "proc", tests, NULL, NULL);
}

int main(void) {
    if (unshare(CLONE_NEWPID | CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0) {
        perror("these tests need root, for a PID namespace");
        return 1;
    }
    int status = 1;
    if (fork() != 0)
        _exit(wait(&status) < 0 || status != 0);
    if (mount("proc", "/proc", "proc", 0, NULL) < 0)
        return 1;
    status = test_engine(ENGINE_PROC);
#ifdef HAVE_BPF
    status |= test_engine(ENGINE_BPF);
#endif
    return status != 0;
}
