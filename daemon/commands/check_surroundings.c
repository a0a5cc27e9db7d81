#include "commands/check_surroundings.h"

#include <fcntl.h>

#include "base/host_view.h"
#include "base/text.h"
#include "commands/check_line.h"
#include "host/kernel_log.h"
#include "host/processes.h"

#define FIRST_PID_NAMESPACE 0xEFFFFFFCU /* its inode is the same in every boot */

static void check_host(Buffer *out) {
    HostView view = host_view();
    uint64_t namespace = own_pid_namespace();
    if (view.error)
        check_line(out, "whole host", false,
                   "PID 1 is out of reach: %s. That needs CAP_SYS_PTRACE and CAP_SYS_ADMIN, and in a container no "
                   "AppArmor or SELinux confinement",
                   strerror(-view.error));
    else if (namespace && namespace != FIRST_PID_NAMESPACE)
        check_line(out, "whole host", false, "only the tasks of this PID namespace are seen");
    else
        check_line(out, "whole host", true, "%s",
                   view.is_from_container ? "its tasks, mounts, cgroups and pods are seen from this container"
                                          : "every task is seen");
}

/* A container's device filter refuses only the open. Returns 0 or a negative errno. */
static int try_device(const char *name, int flags) {
    AUTO(free) char *path = xasprintf("%s/dev/%s", host_view_root(), name);
    AUTO(close) int fd = open(path, flags | O_CLOEXEC);
    return fd < 0 ? -errno : 0;
}

static void check_devices(Buffer *out) {
    int r = try_device("kmsg", O_RDWR);
    if (r == -EPERM && kernel_log_is_readable())
        check_line(out, "kernel log", true, "read for evidence, but not written: /dev/kmsg may not be opened");
    else
        check_line(out, "kernel log", r == 0, "%s",
                   r == 0 ? "read for evidence, and written when the log files fail"
                          : "/dev/kmsg is not readable and writable");
    /* On a host, to open it could load the module. */
    if (host_view().is_from_container && try_device("mapper/control", O_RDONLY) == -EPERM)
        check_line(out, "pools, paths", false,
                   "only a privileged container may ask device-mapper, so their state is a guess from the kernel log");
}

static void check_file(Buffer *out, const char *name, const char *path, int mode, const char *with,
                       const char *without) {
    bool works = access(path, mode) == 0;
    check_line(out, name, works, "%s", works ? with : without);
}

void check_surroundings(Buffer *out) {
    check_host(out);
    check_file(out, "pressure", "/proc/pressure/io", R_OK, "PSI goes into the evidence",
               "this kernel has no PSI, or it is off");
    check_devices(out);
    check_file(out, "journal", "/run/systemd/journal/socket", W_OK, "incidents can go to it",
               "journald is not running, or its socket is not here");
}
