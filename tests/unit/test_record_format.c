#include "unit.h"

#include <sys/mman.h>
#include <zstd.h>

#include "base/file.h"
#include "store/format/encode.h"
#include "store/format/reader.h"

#define TIME (1772417528 * SEC)

static char *random_text(uint64_t *seed) {
    static const char *const parts[] = {"a",    "/",    " ", "\"",       "\\", "\n",
                                        "\x1b", "\x7f", "é", "\xc2\x9b", "😀",  RECORD_PREFIX};
    if (random_below(seed, 5) == 0)
        return NULL;
    Buffer text = {0};
    for (uint64_t count = random_below(seed, 6); count > 0; count--)
        buffer_puts(&text, parts[random_below(seed, ELEMENTS(parts))]);
    return buffer_take(&text);
}

static Stack *numbered_stack(unsigned number, unsigned depth) {
    Stack *stack = stack_new();
    for (unsigned i = 0; i < depth; i++) {
        AUTO(free) char *frame = xasprintf("function_%u_%u+0x1/0x2", number, i);
        stack_add(stack, frame);
    }
    return stack;
}

static Task *random_task(uint64_t *seed) {
    Task *task = task_new();
    task->pid = task->tid = 1 + (pid_t)random_below(seed, 4000000);
    task->ppid = (pid_t)random_below(seed, 3) - 1;
    task->uid = random_below(seed, 2) ? UID_UNKNOWN - random_below(seed, 2) : 0;
    task->state = "DRS"[random_below(seed, 3)];
    task->cause = random_below(seed, CAUSE_COUNT);
    task->killable = random_below(seed, 3);
    task->blocked_by.tid = (pid_t)random_below(seed, 3);
    task->blocked_by.kind = random_below(seed, EDGE_RESOURCE);
    task->blocked_by.certainty = random_below(seed, 2);
    task->since = TIME + random_below(seed, DAY);
    task->since_exact = random_below(seed, 2);
    task->waited_us = random_below(seed, DAY);
    task->kernel_stack = numbered_stack(random_below(seed, 3), 3);
    char **texts[] = {&task->comm,      &task->user,    &task->tty,           &task->cgroup,         &task->unit,
                      &task->container, &task->syscall, &task->resource.path, &task->resource.device};
    AUTO(free) char *reason = random_text(seed);
    task_set_missing(task, random_below(seed, FIELD_COUNT), (Missing){random_below(seed, MISSING_CODE_COUNT), reason});
    FOREACH(text, texts, ELEMENTS(texts))
        **text = random_text(seed);
    for (char *argument; (argument = random_text(seed));)
        *ARRAY_PUSH(task->cmdline.items, task->cmdline.count) = argument;
    task->user_stack = user_stack_new();
    *ARRAY_PUSH(task->user_stack->frames, task->user_stack->count) =
        (UserFrame){.offset = random_below(seed, UINT64_MAX),
                    .name = random_text(seed),
                    .module = xstrdup("/lib/libfoo.so"),
                    .build_id = xstrdup("ab12")};
    return task;
}

static void add_task(Record *record, Task *task) {
    task_list_add(&record->tasks, task);
    task_unref(task);
}

/* Returns the length of the line. */
static size_t round_trip(const Record *record, Record *ret) {
    AUTO(buffer_done) Buffer line = {0};
    record_encode(record, &line);
    for (size_t i = 0; i + 1 < line.length; i++)
        assert_in_range(line.data[i], ' ', '~');
    assert_true(endswith(line.data, "\n"));
    assert_int_equal(record_decode(line.data, line.length, ret), 0);
    return line.length;
}

static void tasks_come_back_as_they_were(void **state) {
    (void)state;
    for (uint64_t round = 1; round <= 100; round++) {
        uint64_t seed = round;
        AUTO(record_done) Record record = {.type = RECORD_BEGIN, .run = 0xab, .seq = round, .time = TIME}, back = {0};
        for (int i = 0; i < 10; i++)
            add_task(&record, random_task(&seed));
        round_trip(&record, &back);

        AUTO(json_decref) json_t *before = encode_tasks(&record.tasks, NULL), *after = encode_tasks(&back.tasks, NULL);
        assert_true(json_equal(before, after));
        assert_true(streq(back.tasks.items[0]->comm, record.tasks.items[0]->comm));
        for (size_t i = 0; i < record.tasks.count; i++)
            if (record.tasks.items[i]->blocked_by.tid)
                assert_int_equal(back.tasks.items[i]->blocked_by.kind, record.tasks.items[i]->blocked_by.kind);
        assert_string_equal(back.tasks.items[0]->user_stack->frames->build_id, "ab12");
        assert_true(back.run == 0xab && back.seq == round && back.time == TIME);
    }
}

static void invalid_utf8_becomes_text(void **state) {
    (void)state;
    AUTO(record_done) Record record = {.type = RECORD_NOTE, .text = xstrdup("caf\xe9 \xed\xa0\x80 é")}, back = {0};
    round_trip(&record, &back);
    assert_string_equal(back.text, "caf\\xe9 \\xed\\xa0\\x80 é");
}

static void equal_stacks_and_reminders_are_small(void **state) {
    (void)state;
    AUTO(record_done) Record record = {.type = RECORD_BEGIN, .time = TIME}, begin = {0}, still = {0};
    for (pid_t tid = 100000; tid < 100100; tid++) {
        Task *task = task_new();
        task->tid = tid;
        task->wait_id = tid - 90000;
        task->waited_us = MINUTE;
        task->kernel_stack = numbered_stack(1, 40);
        add_task(&record, task);
    }
    assert_in_range(round_trip(&record, &begin), 1, 100 * 100 + 1500);
    assert_ptr_equal(begin.tasks.items[0]->kernel_stack, begin.tasks.items[99]->kernel_stack);
    record.type = RECORD_STILL;
    assert_in_range(round_trip(&record, &still), 1, 100 * 25 + 100);
    const Task *last = still.tasks.items[99];
    assert_true(last->tid == 100099 && last->wait_id == 10099 && last->waited_us == MINUTE);
}

static void huge_command_lines_are_cut_to_fit(void **state) {
    (void)state;
    for (int different = 0; different < 2; different++) {
        AUTO(record_done) Record record = {.type = RECORD_BEGIN}, back = {0};
        for (int i = 0; i < 200; i++) {
            Task *task = task_new();
            AUTO(free) char *argument = xasprintf("%0*d", different ? 30000 : 200000, i * different);
            strings_add(&task->cmdline, "java");
            strings_add(&task->cmdline, argument);
            add_task(&record, task);
        }
        round_trip(&record, &back);
        assert_int_equal(back.tasks.count, 200);
        assert_string_equal(back.tasks.items[199]->cmdline.items[0], "java");
        assert_true(endswith(back.tasks.items[199]->cmdline.items[1], "000..."));
    }
}

static void a_brief_keeps_the_culprit_and_the_odd_task(void **state) {
    (void)state;
    AUTO(record_done) Record record = {.type = RECORD_INCIDENT, .event = INCIDENT_CLOSED}, back = {0};
    AUTO(incident_unref) Incident *incident = incident_new();
    string_copy(incident->id, sizeof(incident->id), "7f3a9c");
    incident_list_add(&record.incidents, incident);
    for (pid_t tid = 1; tid <= 200; tid++) {
        AUTO(task_unref) Task *task = task_new();
        task->tid = tid;
        task->comm = xstrdup(tid == 150 ? "odd" : "rsync");
        task_list_add(&incident->tasks, task);
    }
    incident->culprit = task_ref(incident->tasks.items[99]);

    AUTO(buffer_done) Buffer line = {0};
    record_encode_digest(&record, &line);
    assert_int_equal(record_decode(line.data, line.length, &back), 0);
    const Incident *digest = back.incidents.items[0];
    assert_true(back.digest && back.event == INCIDENT_CLOSED && digest->culprit->tid == 100);
    assert_non_null(task_list_find(&digest->tasks, 150));
    assert_int_equal(digest->tasks.count, 24);
    assert_int_equal(digest->tasks_omitted, 176);
}

#define HEAD "{\"run\":\"00000001\",\"seq\":1,\"time\":\"2026-03-02T00:00:00Z\","

static void bad_lines_are_told_apart(void **state) {
    (void)state;
    static const struct {
        const char *line;
        int result;
    } cases[] = {
        {HEAD "\"type\":\"stop\"}", 0},
        {HEAD "\"type\":\"begin\",\"tasks\":[7,{\"tid\":\"x\",\"resource\":[]}]}", 0},
        {"", -EBADMSG},
        {"[]", -EBADMSG},
        {HEAD "\"type\":\"stop\"} x", -EBADMSG},
        {HEAD "\"type\":\"begin\",\"tasks\":[{\"cmdline_ref\":0}]}", -EBADMSG},
        {HEAD "\"type\":\"incident\",\"incident\":{}}", -EBADMSG},
        {HEAD "\"type\":\"weather\"}", -ENOMSG},
        {HEAD "\"type\":\"checkpoint\",\"format\":2}", -EPROTONOSUPPORT},
        {HEAD "\"type\":\"stop\",\"x\":[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]}", -E2BIG},
    };
    FOREACH(c, cases, ELEMENTS(cases)) {
        AUTO(record_done) Record record = {0};
        assert_int_equal(record_decode(c->line, strlen(c->line), &record), c->result);
    }
}

static void a_small_line_cannot_ask_for_much_memory(void **state) {
    (void)state;
    AUTO(buffer_done) Buffer line = {0};
    buffer_printf(&line, HEAD "\"type\":\"begin\",\"shared\":[[\"%01000000d\"]],\"tasks\":[", 0);
    for (int i = 0; i < 1000; i++)
        buffer_puts(&line, "{\"cmdline_ref\":0},");
    buffer_puts(&line, "{}]}");
    assert_int_equal(record_decode(line.data, line.length, &(Record){0}), -E2BIG);
}

#define FRAMES 8
#define FRAME_RECORDS 20

static void append_frame(Buffer *file, unsigned number) {
    AUTO(buffer_done) Buffer text = {0};
    for (unsigned seq = number * FRAME_RECORDS; seq < (number + 1) * FRAME_RECORDS; seq++)
        record_encode(&(Record){.type = RECORD_SAMPLE, .seq = seq, .time = TIME + seq, .counts.threads = seq}, &text);
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    buffer_commit(file,
                  ZSTD_compress2(context, buffer_reserve(file, text.length), text.length, text.data, text.length));
    ZSTD_freeCCtx(context);
}

/* Asserts that whatever comes out is what went in. */
static size_t count_records(const char *data, size_t size, bool *ret_damaged) {
    AUTO(close) int fd = memfd_create("recording", MFD_CLOEXEC);
    assert_int_equal(write_all(fd, data, size), 0);
    lseek(fd, 0, SEEK_SET);
    AUTO(reader_done) Reader reader = reader_open(fd);
    for (Record record; reader_next(&reader, &record) > 0; record_done(&record))
        assert_true(record.time == TIME + record.seq && record.counts.threads == record.seq);
    *ret_damaged = reader.damaged > 0;
    return reader.records;
}

static void any_bad_byte_costs_one_frame_at_most(void **state) {
    (void)state;
    AUTO(buffer_done) Buffer file = {0};
    for (unsigned i = 0; i < FRAMES; i++)
        append_frame(&file, i);
    bool damaged;
    assert_int_equal(count_records(file.data, file.length, &damaged), FRAMES * FRAME_RECORDS);
    assert_false(damaged);

    uint64_t seed = 1;
    for (size_t at = 0; at < file.length; at += at < 300 ? 1 : 17) {
        char flip = (char)(1 + random_below(&seed, 255));
        file.data[at] ^= flip;
        size_t count = count_records(file.data, file.length, &damaged);
        file.data[at] ^= flip;
        assert_in_range(count, (FRAMES - 1) * FRAME_RECORDS, FRAMES * FRAME_RECORDS);
        assert_true(damaged || count == FRAMES * FRAME_RECORDS);
    }
    assert_int_equal(count_records(file.data, file.length - 50, &damaged), (FRAMES - 1) * FRAME_RECORDS);
    assert_true(damaged);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tasks_come_back_as_they_were),
        cmocka_unit_test(invalid_utf8_becomes_text),
        cmocka_unit_test(equal_stacks_and_reminders_are_small),
        cmocka_unit_test(huge_command_lines_are_cut_to_fit),
        cmocka_unit_test(a_brief_keeps_the_culprit_and_the_odd_task),
        cmocka_unit_test(bad_lines_are_told_apart),
        cmocka_unit_test(a_small_line_cannot_ask_for_much_memory),
        cmocka_unit_test(any_bad_byte_costs_one_frame_at_most),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
