/* The parsers of the engines: /proc text, kallsyms and the BPF iterator's records. */
#include "unit.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/sysmacros.h>

#include "host/kallsyms.h"
#include "host/mappings.h"
#include "host/task_names.h"
#include "scan/task_record.h"

#define ROUNDS 2000

static const char stat_tail[] = "D 1 4242 4242 34819 -1 4194560 97 5 3 6 12 7 0 0 -51 -20 1 0 133820 3133440 425 "
                                "18446744073709551615 1 1 0 0 0 0 0 0 0 0 0 0 17 5 0 0 0 0 0\n";

/* Mostly the bytes that have a meaning to some parser. */
static void random_name(uint64_t *seed, char name[16]) {
    static const char hostile[] = "\n\\n012)( :\t-D\x1b\xff";
    size_t length = random_below(seed, 16);
    for (size_t i = 0; i < length; i++)
        name[i] = random_below(seed, 4) ? hostile[random_below(seed, sizeof(hostile) - 1)]
                                        : (char)(1 + random_below(seed, 255));
    name[length] = '\0';
}

static char *status_text(const ProcStatus *status, bool octal) {
    Buffer text = {0};
    buffer_puts(&text, "Name:\t");
    for (const char *c = status->comm; *c; c++)
        if (*c != '\n' && *c != '\\')
            buffer_putc(&text, *c);
        else
            buffer_printf(&text, octal ? "\\%03o" : "\\%c", octal || *c == '\\' ? *c : 'n');
    buffer_printf(&text,
                  "\nUmask:\t0022\nState:\t%c (x)\nTgid:\t%d\nNgid:\t0\nPid:\t9\nPPid:\t%d\nTracerPid:\t7\n"
                  "Uid:\t5\t%u\t6\t7\nGid:\t1\t2\t3\t4\nNStgid:\t8\nThreads:\t%u\nvoluntary_ctxt_switches:\t%" PRIu64
                  "\nnonvoluntary_ctxt_switches:\t11\n",
                  status->state, status->pid, status->ppid, status->uid, status->threads, status->switches);
    return buffer_take(&text);
}

static void any_status_reads_back(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        ProcStatus read, written = {.state = "RSDZIt"[random_below(&seed, 6)],
                                    .pid = (pid_t)random_below(&seed, 1 << 22),
                                    .ppid = (pid_t)random_below(&seed, 1 << 22),
                                    .uid = (uid_t)random_below(&seed, UINT32_MAX),
                                    .threads = random_below(&seed, 100000),
                                    .switches = random_below(&seed, UINT64_MAX)};
        random_name(&seed, written.comm);
        AUTO(free) char *text = status_text(&written, round % 2);
        assert_int_equal(proc_parse_status(text, &read), 0);
        assert_string_equal(read.comm, written.comm);
        assert_true(read.state == written.state && read.pid == written.pid && read.ppid == written.ppid);
        assert_true(read.uid == written.uid && read.threads == written.threads && read.switches == written.switches);

        text[random_below(&seed, strstr(text, "\nvoluntary") - text)] = '\0';
        assert_int_equal(proc_parse_status(text, &read), -EINVAL);
    }
}

static ProcStatus status_with(const char *ids_and_memory, const char *signals) {
    AUTO(free)
    char *text = xasprintf("Name:\ta\nState:\tS (sleeping)\nTgid:\t90\nPPid:\t1\nUid:\t5\t6\t7\t8\n%sThreads:\t2\n%s"
                           "voluntary_ctxt_switches:\t3\nnonvoluntary_ctxt_switches:\t4\n",
                           ids_and_memory, signals);
    ProcStatus status;
    assert_int_equal(proc_parse_status(text, &status), 0);
    assert_true(status.threads == 2 && status.switches == 3 && status.preemptions == 4);
    return status;
}

static void a_status_may_lack_some_fields(void **state) {
    (void)state;
    ProcStatus status = status_with("", "");
    assert_true(status.inner_pid == 0 && !status.has_memory && !status.has_swapped && !status.kill_pending);
    status =
        status_with("NStgid:\t90\t12\t1\nNSpid:\t91\t13\t2\nVmSwap:\t       0 kB\n", "ShdPnd:\t0000000000000000\n");
    assert_true(status.inner_pid == 1 && status.has_memory && !status.has_swapped && !status.kill_pending);
    status = status_with("NStgid:\t90\nVmSwap:\t     128 kB\n", "ShdPnd:\t0000000000004100\n");
    assert_true(status.inner_pid == 90 && status.has_memory && status.has_swapped && status.kill_pending);
    assert_false(status_with("", "SigPnd:\t0000000000000100\nShdPnd:\t0000000000004200\n").kill_pending);
}

static void its_own_status_is_read(void **state) {
    (void)state;
    ProcStatus status;
    assert_int_equal(proc_read_status(AT_FDCWD, &status, "/proc/%s/status", "self"), 0);
    assert_true(status.state == 'R' && status.uid == geteuid() && status.inner_pid == getpid() && status.has_memory);
    assert_int_equal(proc_read_status(AT_FDCWD, &status, "/proc/0/status"), -ENOENT);
}

static void only_a_whole_map_loses_the_deleted_mark(void **state) {
    (void)state;
    static const char line[] = "7f00-7f80 rw-s 00001000 fd:01 1835021    /srv/my data (deleted)";
    Mapping mapping;
    assert_true(mapping_parse(line, &mapping));
    assert_true(mapping.shared_writable && !mapping.executable && mapping.device == makedev(0xfd, 1));
    assert_string_equal(mapping.path, "/srv/my data (deleted)");
    AUTO(mappings_done) Mappings mappings = mappings_parse(line);
    assert_int_equal(mappings.count, 1);
    assert_string_equal(mappings.items[0].path, "/srv/my data");
}

static void no_name_confuses_stat_or_sched(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        char name[16] = "\nse.exec_start:";
        if (round > 0)
            random_name(&seed, name);
        AUTO(free) char *text = xasprintf("4242 (%s) %s", name, stat_tail);
        ProcStat stat;
        assert_int_equal(proc_parse_stat(text, &stat), 0);
        assert_true(stat.tty == makedev(136, 3) && stat.flags == 4194560 && stat.faults == 100 && stat.cpu == 5);
        assert_true(stat.user_ticks == 12 && stat.system_ticks == 7 && stat.start_ticks == 133820);

        AUTO(free)
        char *sched = xasprintf("%s (1, #threads: 1)\n--------------------\nse.exec_start  :  983382.002472\n", name);
        usec_t last_ran;
        assert_int_equal(proc_parse_last_ran(sched, &last_ran), 0);
        assert_int_equal(last_ran, 983382002);
    }
}

static void syscall_has_three_forms(void **state) {
    (void)state;
    SyscallRegisters entry;
    assert_int_equal(proc_parse_syscall("74 0x3 0x0 0x0 0x0 0x0 0xffffffffffffffff 0x7ffd10 0x401196\n", &entry), 0);
    assert_true(entry.known && entry.number == 74 && entry.args[0] == 3 && entry.args[5] == UINT64_MAX);
    assert_true(entry.sp == 0x7ffd10 && entry.pc == 0x401196 && !entry.fp_known);
    assert_int_equal(proc_parse_syscall("-1 0x7ffd10 0x401196\n", &entry), 0);
    assert_true(entry.known && entry.number == -1 && entry.pc == 0x401196);

    static const char *const unknown[] = {"running\n", "-1 0x0 0x0\n", "0 0x0 0x0 0x0 0x0 0x0 0x0 0x0 0x0\n"};
    FOREACH(text, unknown, ELEMENTS(unknown)) {
        assert_int_equal(proc_parse_syscall(*text, &entry), 0);
        assert_true(!entry.known && entry.number == -1);
    }
    static const char *const bad[] = {"", "74 0x3\n", "-1 0x1", "99999999999 0x1 0x1 0x1 0x1 0x1 0x1 0x1 0x1"};
    FOREACH(text, bad, ELEMENTS(bad))
        assert_int_equal(proc_parse_syscall(*text, &entry), -EINVAL);
}

static void small_files(void **state) {
    (void)state;
    uint64_t number;
    assert_int_equal(proc_parse_io("rchar: 1\nwchar: 2\nsyscr: 4\nsyscw: 8\nread_bytes: 16\nwrite_bytes: 32\n"
                                   "cancelled_write_bytes: 64\n",
                                   &number),
                     0);
    assert_int_equal(number, 63);
    ProcSchedstat times;
    assert_int_equal(proc_parse_schedstat("1520331 91262 3\n", &times), 0);
    assert_int_equal(times.runtime_ns, 1520331);
    assert_int_equal(times.queued_ns, 91262);
    assert_int_equal(proc_parse_schedstat("99999999999999999999 1 1\n", &times), -EINVAL);

    pid_t newest;
    size_t count;
    assert_true(proc_parse_children("4250 4243 ", &newest, &count) == 0 && newest == 4243 && count == 2);
    assert_true(proc_parse_children("", &newest, &count) == 0 && newest == 0 && count == 0);

    double share;
    const char *cpus = "cpu  1 1 1 1 1 1 1 1\ncpu1 50 0 20 5 0 5 10 10 9 9\ncpu10 1 0 0 0 0 0 0 0 0 0\n";
    assert_true(proc_parse_lost_share(cpus, 1, &share) == 0 && share == 0.25);
    assert_int_equal(proc_parse_lost_share(cpus, 0, &share), -EINVAL);
}

static void stacks_of_old_and_new_kernels(void **state) {
    (void)state;
    AUTO(stack_unref) Stack *new = proc_parse_stack("[<0>] nfs_file_fsync+0x3e/0x80 [nfs]\n[<0>] do_fsync+0x1/0x2\n");
    AUTO(stack_unref)
    Stack *old = proc_parse_stack("[<ffffffffc0a4126e>] nfs_file_fsync+0x3e/0x80 [nfs]\n"
                                  "[<ffffffff8110e1a5>] do_fsync+0x1/0x2\n[<ffffffffffffffff>] 0xffffffffffffffff\n");
    assert_int_equal(new->frames.count, 2);
    assert_string_equal(new->frames.items[0], "nfs_file_fsync+0x3e/0x80 [nfs]");
    assert_int_equal(old->hash, new->hash);
}

static int search(const char *text, uint64_t address, KernelFunction *ret) {
    AUTO(fclose) FILE *file = fmemopen((void *)text, strlen(text), "r");
    return kallsyms_search(file, &address, 1, ret);
}

static void kallsyms_gives_only_the_function_that_holds_the_address(void **state) {
    (void)state;
    const char *text = "0000000000000000 A fixed_percpu_data\nffffffff81000000 T first\nffffffff81000000 T alias\n"
                       "ffffffff81000040 t second\nffffffff81000100 D data\nffffffff81000200 t last\n"
                       "ffffffffc0000300 t later\t[nfs]\nffffffffc0000100 t earlier\t[nfs]\n";
    static const struct {
        uint64_t address, size;
        const char *name, *module;
    } cases[] = {
        {0xffffffff81000000, 0x40, "first", NULL},  {0xffffffff8100003f, 0x40, "first", NULL},
        {0xffffffff81000040, 0xc0, "second", NULL}, {0xffffffff81000110, 0, NULL, NULL},
        {0xffffffff90000000, 0, NULL, NULL},        {0xffffffffc0000180, 0x200, "earlier", "nfs"},
    };
    FOREACH(c, cases, ELEMENTS(cases)) {
        KernelFunction found;
        assert_int_equal(search(text, c->address, &found), 0);
        assert_true(streq(found.name, c->name) && streq(found.module, c->module) && found.size == c->size);
        kernel_function_done(&found);
    }
    KernelFunction found;
    assert_int_equal(search("0000000000000000 T first\n0000000000000000 t second\n", 1, &found), -EPERM);
}

static void state_bits_give_the_letters_of_ps(void **state) {
    (void)state;
    static const struct {
        unsigned bits;
        char letter;
        Killable killable;
    } cases[] = {
        {0, 'R', KILLABLE_UNKNOWN},    {0x200, 'R', KILLABLE_UNKNOWN}, {0x2001, 'S', KILLABLE_YES},
        {0x2, 'D', KILLABLE_NO},       {0x2102, 'D', KILLABLE_YES},    {0x402, 'I', KILLABLE_NO},
        {0x8000, 'D', KILLABLE_NO},    {0x104, 'T', KILLABLE_YES},     {0x8, 't', KILLABLE_UNKNOWN},
        {0xa0, 'Z', KILLABLE_UNKNOWN},
    };
    FOREACH(c, cases, ELEMENTS(cases)) {
        ScannedThread scanned = task_record_convert(&(struct task_record){.state = c->bits});
        assert_int_equal(scanned.state, c->letter);
        assert_int_equal(scanned.killable, c->killable);
    }
    /* An exiting task, and a kernel thread. */
    assert_int_equal(task_record_convert(&(struct task_record){.state = 0x102, .flags = 0x4}).killable, KILLABLE_NO);
    assert_int_equal(task_record_convert(&(struct task_record){.state = 0x102, .flags = 0x200000}).killable,
                     KILLABLE_NO);
}

static void assert_named(char *name, const char *expected) {
    assert_true(streq(name, expected));
    free(name);
}

static void terminals_and_calls_have_names(void **state) {
    (void)state;
    assert_named(tty_name(0), NULL);
    assert_named(tty_name(makedev(136, 300)), "pts/300");
    assert_named(tty_name(makedev(4, 1)), "tty1");
    assert_named(tty_name(makedev(4, 65)), "ttyS1");
    assert_named(tty_name(makedev(250, 2)), "250:2");
    assert_named(syscall_name(118, true), "fsync");
    assert_named(syscall_name(462, false), "mseal");
    assert_named(syscall_name(9999, false), "syscall_9999");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_status_reads_back),
        cmocka_unit_test(a_status_may_lack_some_fields),
        cmocka_unit_test(its_own_status_is_read),
        cmocka_unit_test(only_a_whole_map_loses_the_deleted_mark),
        cmocka_unit_test(no_name_confuses_stat_or_sched),
        cmocka_unit_test(syscall_has_three_forms),
        cmocka_unit_test(small_files),
        cmocka_unit_test(stacks_of_old_and_new_kernels),
        cmocka_unit_test(kallsyms_gives_only_the_function_that_holds_the_address),
        cmocka_unit_test(state_bits_give_the_letters_of_ps),
        cmocka_unit_test(terminals_and_calls_have_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
