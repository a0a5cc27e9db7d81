#include "unit.h"

#include <ctype.h>
#include <fcntl.h>

#include "base/file.h"
#include "commands/config.h"
#include "model/cause.h"
#include "scratch.h"

static char *formatted(const Settings *settings) {
    Buffer text = {0};
    config_format(settings, &text);
    return buffer_take(&text);
}

static Settings parsed(const char *text) {
    Settings settings;
    char *error = NULL;
    config_defaults(&settings);
    if (config_parse("f", text, strlen(text), &settings, &error) < 0)
        fail_msg("%s, in:\n%s", error, text);
    return settings;
}

static void assert_same(const Settings *a, const Settings *b) {
    AUTO(free) char *one = formatted(a), *other = formatted(b);
    assert_string_equal(one, other);
}

static void test_defaults(void **state) {
    (void)state;
    Settings s = parsed("");
    assert_true(s.period_us == 2 * SEC && s.after_us == 10 * SEC && s.log.max_age_us == 30 * DAY);
    assert_true(s.capture.states == (STATE_D | STATE_R) && s.capture.engine == ENGINE_AUTO);
    assert_true(!s.capture.user_stacks && s.capture.mask && s.log.journal && s.log.kernel_log == TRISTATE_AUTO);
    assert_true(s.log.max_file_bytes == 16 << 20 && s.log.max_total_bytes == 256 << 20);
    assert_string_equal(s.log.directory, "/var/log/kstacks");
    assert_string_equal(s.log.spool_directory, "/run/kstacks");
    assert_true(!*s.metrics_file && !*s.command && !s.log.debug);
}

static void test_shipped_file_shows_every_default(void **state) {
    (void)state;
    AUTO(buffer_done) Buffer file = {0}, active = {0};
    assert_int_equal(read_file_at(AT_FDCWD, SOURCE_DIR "/conf/kstacks.conf", 65536, &file), 0);
    Settings defaults = parsed(""), shipped = parsed(file.data);
    assert_same(&shipped, &defaults);

    const char *before = "";
    for (char *rest = file.data, *line; (line = strsep(&rest, "\n")); before = line) {
        bool is_key = line[0] == '#' && islower(line[1]);
        if (is_key)
            assert_non_null(startswith(before, "# "));
        if (is_key || line[0] == '[')
            buffer_printf(&active, "%s\n", line + is_key);
    }
    AUTO(free) char *expected = formatted(&defaults);
    assert_string_equal(active.data, expected);
}

static void test_values(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"[sample]\nperiod = 010", "period = 10s"},
        {"[sample]\nperiod=.25", "period = 250ms"},
        {"[sample]\nperiod = 10 MS;fast", "period = 10ms"},
        {"[sample]\nstates = r, d", "states = DR"},
        {"[sample]\nstates = R", "states = R"},
        {"[sample]\nuser_stacks = On", "user_stacks = yes"},
        {"[sample]\nperiod = 3\nperiod = 3s", "period = 3s"},
        {"[sample]\n# C:\\\nperiod = 3", "period = 3s"},
        {"[sample]\nengine = bpf ; it's C:\\\nperiod = 3", "period = 3s"},
        {"[sample]\rperiod = 3\r", "period = 3s"},
        {"[log]\nmax_file_size = 1 MiB", "max_file_size = 1M"},
        {"[log]\nmax_file_size = 1.5gb", "max_file_size = 1536M"},
        {"[log]\nmax_file_size = 010000", "max_file_size = 10000"},
        {"[log]\nlevel = Debug", "level = debug"},
        {"[log]\nkernel_log = off", "kernel_log = no"},
        {"[log]\ndirectory = /var//log/./k s/", "directory = /var/log/k s"},
        {"[log]\ndirectory = '/a#b;c' # note", "directory = \"/a#b;c\""},
        {"[log]\ndirectory = /o'brien", "directory = \"/o'brien\""},
        {"[metrics]\nfile = \"\"", "file ="},
        {"[metrics]\nfile =  ; off", "file ="},
        {"[incident]\ncommand = \"/bin/x --a=b\"", "command = /bin/x --a=b"},
        {"[ignore]\nnames = \"a\", \"b c\"", "names = a, \"b c\""},
        {"[ignore]\nnames = \"a, b\"", "names = a, b"},
        {"[ignore]\nnames = a \\\n  b,\\\n# c\n  [de]*", "names = a, b, [de]*"},
        {"[ignore]\nnames\u00a0=\u00a0x,\u00a0y", "names = x, y"},
        {"[ignore]\nnames = a\\*b", "names = \"a\\*b\""},
        {"[ignore]\nunits = 'dev-a\\x2db.mount', \\\\c", "units = \"dev-a\\x2db.mount\", \"\\\\c\""},
        {"[log]\ndirectory = \"/a\\\"", "directory = \"/a\\\""},
        {"[log]\n[ sample ]\n[log]\n[SAMPLE]\nperiod = 3", "period = 3s"},
        {"[ignore]\ncauses = Block_IO nfs", "causes = nfs, block-io"},
    };
    FOREACH(pair, cases, ELEMENTS(cases)) {
        Settings settings = parsed((*pair)[0]);
        AUTO(free) char *text = formatted(&settings), *line = xasprintf("\n%s\n", (*pair)[1]);
        if (!strstr(text, line))
            fail_msg("%s\ngave\n%s", (*pair)[0], text);
    }
}

static void assert_refused(const char *text, size_t length, const char *place, const char *words) {
    Settings defaults = parsed(""), settings = defaults;
    AUTO(free) char *error = NULL;
    assert_true(config_parse("f", text, length, &settings, &error) < 0);
    if (!startswith(error, place) || !strstr(error, words))
        fail_msg("%s\ngave: %s", text, error);
    assert_same(&settings, &defaults);
}

static void test_errors(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"[sample]\nstates = D\nperiod = 9ms", "f:3: [sample] period: '9ms' is out of range", "from 10ms to 1d"},
        {"[sample]\nperiod = 99999999999999999999", "f:2: [sample] period", "out of range"},
        {"[sample]\nperiod = -1", "f:2: [sample] period", "a duration"},
        {"[sample]\nperiod = 1,5", "f:2: [sample] period", "not valid"},
        {"[sample]\nperiod =", "f:2: [sample] period", "not valid"},
        {"[sample]\nperiod = \"1\" 0", "f:2: [sample] period", "not valid"},
        {"[sample]\nperiod = \"1", "f:2:", "quote is not closed"},
        {"[sample]\nperiod 1", "f:2:", "key = value"},
        {"[sample]\nperiod = 1\n[log]\n[sample]\nperiod = 2\n", "f:5: [sample] period", "line 2"},
        {"[sample]\nperiod = 1 \\\n", "f:2:", "backslash"},
        {"[sample]\nstates = DZ", "f:2: [sample] states", "D, R or DR"},
        {"[sample]\nengine = \x1b[2J", "f:2: [sample] engine: '\\x1b[2J'", "auto, bpf or proc"},
        {"[sample]\nuser_stacks = nope", "f:2: [sample] user_stacks", "yes or no"},
        {"[sample]\nperoid = 1", "f:2: unknown key 'peroid' in [sample]", "period, states, engine, user_stacks"},
        {"[sample]\nafter = 1", "f:2: unknown key 'after'", "belongs under [incident]"},
        {"period = 1", "f:1: key 'period'", "belongs under [sample]"},
        {"\n[logs]\n", "f:2: unknown section [logs]", "[privacy], [log], [metrics]"},
        {"[]", "f:1:", "unknown section"},
        {"[log]\n[]\njournal = no", "f:2:", "unknown section []"},
        {"[log:journal]", "f:1:", "unknown section [log:journal]"},
        {"[log]\n7 a:b = 1", "f:2:", "unknown key '7 a:b'"},
        {"[log]\r\n\r\njournal = maybe\r\nno equals sign", "f:3: [log] journal", "yes or no"},
        {"[log]\nno equals sign\njournal = maybe", "f:2:", "key = value"},
        {"[log] journal = no", "f:1:", "line of its own"},
        {"[log]\nmax_file_size = 16", "f:2: [log] max_file_size", "from 1K"},
        {"[log]\nmax_file_size = 16X", "f:2: [log] max_file_size", "a size"},
        {"[log]\nmax_file_size = 0x10000", "f:2: [log] max_file_size", "a size"},
        {"[log]\nmax_total_size = 17179869185G", "f:2: [log] max_total_size", "out of range"},
        {"[log]\nlevel = yes", "f:2: [log] level", "info or debug"},
        {"[log]\ndirectory = logs", "f:2: [log] directory", "absolute"},
        {"[log]\ndirectory = /a#b", "f:2: [log] directory", "in quotes"},
        {"[ignore]\nnames = a;b", "f:2: [ignore] names", "in quotes"},
        {"[ignore]\nnames = [a, b]", "f:2: [ignore] names", "commas or spaces"},
        {"[ignore]\nnames = \u201cx\u201d", "f:2: [ignore] names", "not valid"},
        {"[ignore]\ncauses = nfs, disk", "f:2: [ignore] causes", "block-io, md-raid"},
        {"[incident]\ncommand = page", "f:2: [incident] command", "absolute path"},
        {"[incident]\ncommand = /bin/sh -c 'a b'", "f:2: [incident] command", "no shell"},
        {"[metrics]\nfile = /tmp/", "f:2: [metrics] file", "path of a file"},
    };
    FOREACH(row, cases, ELEMENTS(cases))
        assert_refused((*row)[0], strlen((*row)[0]), (*row)[1], (*row)[2]);
    assert_refused("\xff\xfe[\0l\0", 6, "f:1:", "UTF-16");
}

static void test_long_lines(void **state) {
    (void)state;
    AUTO(free) char *comment = xasprintf("#%05000d\n[sample]\nperiod = 3 #%05000d", 0, 0);
    assert_int_equal(parsed(comment).period_us, 3 * SEC);
    AUTO(free) char *longest = xasprintf("[log]\ndirectory=/%0989d", 0), *longer = xasprintf("%s0", longest);
    assert_int_equal(strlen(parsed(longest).log.directory), 990);
    assert_refused(longer, strlen(longer), "f:2:", "too long");

    AUTO(buffer_done) Buffer many = {0};
    buffer_puts(&many, "[ignore]\nnames =");
    for (int i = 0; i < 32; i++)
        buffer_printf(&many, " n%d", i);
    assert_int_equal(parsed(many.data).ignore.names.count, 32);
    buffer_puts(&many, " more");
    assert_refused(many.data, many.length, "f:2: [ignore] names", "up to 32");

    buffer_truncate(&many, 0);
    for (int i = 0; i <= 10000; i++)
        buffer_puts(&many, "[log]\n");
    assert_refused(many.data, many.length, "f:10001:", "10000 sections and keys");
}

#define ONE_OF(seed, ...) \
    ({ \
        static const char *const choices[] = {__VA_ARGS__}; \
        choices[random_below(seed, ELEMENTS(choices))]; \
    })

static Settings random_settings(uint64_t *seed) {
    Settings s = parsed("");
    s.period_us = 10 * MSEC + random_below(seed, HOUR);
    s.after_us = (1 + random_below(seed, 500)) * SEC;
    s.capture.states = 1 + random_below(seed, 3);
    s.capture.engine = random_below(seed, 3);
    s.capture.mask = random_below(seed, 2);
    s.ignore.causes = random_below(seed, 1U << CAUSE_COUNT);
    s.log.max_file_bytes = (1 + random_below(seed, 1000)) << (10 + random_below(seed, 20));
    s.log.debug = random_below(seed, 2);
    s.log.kernel_log = random_below(seed, 3);
    strcpy(s.metrics_file, ONE_OF(seed, "", "/a b", "/x=y", "/\xc3\xa9/[1]")); /* NOLINT: they fit */
    for (Patterns *names = &s.ignore.names; random_below(seed, 3) > 0 && names->count < 20;)
        strcpy(names->items[names->count++], ONE_OF(seed, "a", "kworker/*", "B?", "x[0-9]")); /* NOLINT: they fit */
    return s;
}

static void put_in_any_case(const char *text, uint64_t *seed, Buffer *out) {
    for (; *text; text++)
        buffer_putc(out, random_below(seed, 3) ? *text : (char)toupper(*text));
}

static void test_any_spelling_gives_the_same_settings(void **state) {
    (void)state;
    for (uint64_t round = 1; round <= 200; round++) {
        uint64_t seed = round * 7919;
        Settings expected = random_settings(&seed);
        AUTO(free) char *plain = formatted(&expected);
        AUTO(buffer_done) Buffer text = {0};
        const char *end = ONE_OF(&seed, "\n", "\r\n");
        buffer_puts(&text, ONE_OF(&seed, "", "\xef\xbb\xbf"));
        for (char *rest = plain, *value; (value = strsep(&rest, "\n")) && *value;) {
            buffer_puts(&text, ONE_OF(&seed, "", "  ", "\t"));
            put_in_any_case(strsep(&value, " "), &seed, &text);
            const char *quote = ONE_OF(&seed, "", "\"", "'");
            if (value)
                buffer_printf(&text, "%s%s%s%s", ONE_OF(&seed, "=", " = ", "\t=\t"), quote, value + strspn(value, "= "),
                              quote);
            buffer_printf(&text, "%s%s", ONE_OF(&seed, "", " ", " ; it's", "\t# a = \"b\\"), end);
            if (random_below(&seed, 4) == 0)
                buffer_printf(&text, "%s%s", ONE_OF(&seed, "", "; x\\", "  # [log]"), end);
        }
        Settings settings = parsed(text.data);
        assert_same(&settings, &expected);
    }
}

static void test_drop_ins(void **state) {
    (void)state;
    assert_int_equal(make_directories("kstacks.conf.d", 0755), 0);
    scratch_write("kstacks.conf", "[sample]\nperiod = 1\nstates = D\n[ignore]\nnames = a");
    scratch_write("kstacks.conf.d/20-b.conf", "[sample]\nperiod = 3\n[ignore]\nnames =");
    scratch_write("kstacks.conf.d/10-a.conf", "[sample]\nperiod = 2\nengine = proc");
    scratch_write("kstacks.conf.d/30-c.conf.dpkg-old", "junk");
    scratch_write("kstacks.conf.d/.#40-d.conf", "junk");

    Settings settings = parsed("");
    AUTO(free) char *error = NULL, *missing = NULL, *directory = NULL;
    assert_int_equal(config_load("kstacks.conf", &settings, &error), 0);
    Settings expected = parsed("[sample]\nperiod = 3\nstates = D\nengine = proc");
    assert_same(&settings, &expected);

    scratch_write("kstacks.conf", "[sample]\nstates = R");
    scratch_write("kstacks.conf.d/50-e.conf", "[log]\njournal = maybe");
    assert_true(config_load("./kstacks.conf", &settings, &error) < 0);
    assert_non_null(startswith(error, "./kstacks.conf.d/50-e.conf:2: [log] journal"));
    assert_same(&settings, &expected);

    assert_int_equal(config_load("absent.conf", &settings, &missing), -ENOENT);
    assert_int_equal(config_load("kstacks.conf.d", &settings, &directory), -EISDIR);
}

static void test_command_line(void **state) {
    Settings settings = parsed("");
    AUTO(free) char *error = NULL, *expected = xasprintf("%s/logs#1", (const char *)*state);
    assert_int_equal(config_set(&settings, "log", "directory", "./logs#1/", &error), 0);
    assert_string_equal(settings.log.directory, expected);
    assert_true(mkdir("below", 0755) == 0 && chdir("below") == 0);
    assert_int_equal(config_set(&settings, "log", "directory", "../logs#1", &error), 0);
    assert_string_equal(settings.log.directory, expected);

    assert_int_equal(config_set(&settings, "sample", "period", "0", &error), -ERANGE);
    assert_non_null(strstr(error, "from 10ms"));
    assert_int_equal(settings.period_us, 2 * SEC);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_defaults),   cmocka_unit_test(test_shipped_file_shows_every_default),
        cmocka_unit_test(test_values),     cmocka_unit_test(test_errors),
        cmocka_unit_test(test_long_lines), cmocka_unit_test(test_any_spelling_gives_the_same_settings),
        SCRATCH_TEST(test_drop_ins),       SCRATCH_TEST(test_command_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
