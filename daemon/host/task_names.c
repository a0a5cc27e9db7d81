#include "host/task_names.h"

#include <seccomp.h>
#include <sys/sysmacros.h>

#include "host/arch.h"

/* The first row that fits counts. */
static const struct {
    unsigned major, first_minor;
    const char *prefix;
} terminals[] = {
    {136, 0, "pts/"},   {4, 64, "ttyS"},     {4, 0, "tty"},   {166, 0, "ttyACM"},
    {188, 0, "ttyUSB"}, {204, 64, "ttyAMA"}, {229, 0, "hvc"},
};

/* Every architecture has given these the same numbers. Debian 12's libseccomp knows none of them. */
#define FIRST_RECENT_SYSCALL 451
static const char *const recent_syscalls[] = {
    "cachestat",        "fchmodat2",      "map_shadow_stack", "futex_wake",        "futex_wait",
    "futex_requeue",    "statmount",      "listmount",        "lsm_get_self_attr", "lsm_set_self_attr",
    "lsm_list_modules", "mseal",          "setxattrat",       "getxattrat",        "listxattrat",
    "removexattrat",    "open_tree_attr", "file_getattr",     "file_setattr",
};

char *tty_name(dev_t device) {
    if (device == 0)
        return NULL;
    if (device == makedev(5, 1))
        return xstrdup("console");
    FOREACH(terminal, terminals, ELEMENTS(terminals))
        if (major(device) == terminal->major && minor(device) >= terminal->first_minor)
            return xasprintf("%s%u", terminal->prefix, minor(device) - terminal->first_minor);
    return xasprintf("%u:%u", major(device), minor(device));
}

bool stack_is_compat(const Stack *stack) {
    static const char *const entries[] = {ARCH_COMPAT_ENTRY_FRAMES};
    size_t count = stack ? stack->frames.count : 0;
    for (size_t i = count - MIN(count, 2); i < count; i++)
        FOREACH(entry, entries, ELEMENTS(entries))
            if (startswith(stack->frames.items[i], *entry))
                return true;
    return false;
}

char *syscall_name(long number, bool compat) {
    char *name = seccomp_syscall_resolve_num_arch(compat ? ARCH_COMPAT_SECCOMP : SCMP_ARCH_NATIVE, (int)number);
    if (name)
        return name;
    size_t recent = number - FIRST_RECENT_SYSCALL;
    return recent < ELEMENTS(recent_syscalls) ? xstrdup(recent_syscalls[recent]) : xasprintf("syscall_%ld", number);
}
