/* Any text is safe in each of the engines' parsers, and what they accept is within its range. */
#undef NDEBUG
#include <assert.h>

#include "host/kallsyms.h"
#include "host/proc_parse.h"

static void parse_numbers(const char *text) {
    uint64_t number;
    proc_parse_io(text, &number);
    proc_parse_schedstat(text, &(ProcSchedstat){0});
    proc_parse_last_ran(text, &number);
    ProcStat stat;
    proc_parse_stat(text, &stat);
    double share;
    assert(proc_parse_lost_share(text, 0, &share) < 0 || (share >= 0 && share <= 1));
    pid_t child;
    size_t count;
    assert(proc_parse_children(text, &child, &count) < 0 || child >= 0);
}

static void search_kallsyms(const uint8_t *data, size_t size) {
    AUTO(fclose) FILE *file = fmemopen((void *)data, size, "r");
    uint64_t address = 0xffffffff81000050;
    KernelFunction function;
    if (!file || kallsyms_search(file, &address, 1, &function) < 0)
        return;
    assert(!function.name || (*function.name && address - function.start < function.size));
    kernel_function_done(&function);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO(free) char *text = xstrndup((const char *)data, size);
    ProcStatus status;
    assert(proc_parse_status(text, &status) < 0 ||
           (strlen(status.comm) < COMM_SIZE && status.state && status.pid >= 0 && status.ppid >= 0));
    SyscallRegisters entry;
    assert(proc_parse_syscall(text, &entry) < 0 || (entry.number >= -1 && (entry.known || entry.number == -1)));
    AUTO(stack_unref) Stack *stack = proc_parse_stack(text);
    FOREACH(frame, stack->frames.items, stack->frames.count)
        assert(**frame && !strchr(*frame, '\n'));
    parse_numbers(text);
    search_kallsyms(data, size);
    return 0;
}
