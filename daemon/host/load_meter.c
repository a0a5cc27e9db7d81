#include "host/load_meter.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>

/* In a container, lxcfs may stand in for the file, and a read from that can hang. */
static int open_pressure(Pressure pressure) {
    AUTO(free) char *path = xasprintf("/proc/pressure/%s", pressure_name(pressure));
    AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct statfs filesystem;
    return fd >= 0 && fstatfs(fd, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC ? TAKE_FD(fd) : -1;
}

void load_meter_open(LoadMeter *meter) {
    *meter = (LoadMeter){.cpus_at_start = MAX(get_nprocs(), 1)};
    for (Pressure pressure = 0; pressure < PRESSURE_COUNT; pressure++)
        meter->pressure_fds[pressure] = open_pressure(pressure);
}

void load_meter_close(LoadMeter *meter) {
    FOREACH(fd, meter->pressure_fds, PRESSURE_COUNT)
        close_cleanup(fd);
}

/* some avg10=93.10 avg60=40.02 avg300=10.11 total=123456 */
static bool read_stalled_time(int fd, uint64_t *ret_us) {
    char text[256] = {0};
    const char *total = pread(fd, text, sizeof(text) - 1, 0) > 0 ? strstr(text, "total=") : NULL;
    if (total)
        *ret_us = strtoull(total + strlen("total="), NULL, 10);
    return total;
}

HostLoad load_meter_read(LoadMeter *meter) {
    struct sysinfo system = {0};
    HostLoad load = {.has_load = sysinfo(&system) == 0};
    load.load = (double)system.loads[0] / (1 << SI_LOAD_SHIFT);

    usec_t now_mono = clock_now(CLOCK_MONOTONIC), before_mono = TAKE_VALUE(meter->read_mono, 0);
    usec_t span_us = MAX(now_mono - before_mono, 1);
    for (Pressure pressure = 0; pressure < PRESSURE_COUNT; pressure++) {
        uint64_t before_us = meter->stalled_us[pressure];
        if (!read_stalled_time(meter->pressure_fds[pressure], &meter->stalled_us[pressure]))
            return load;
        usec_t stalled_us = MIN(usec_between(before_us, meter->stalled_us[pressure]), span_us);
        load.pressure[pressure] = (100 * stalled_us + span_us / 2) / span_us;
    }
    meter->read_mono = now_mono;
    load.has_pressure = before_mono > 0;
    return load;
}

/* The mask shows CPUs that were added since the start, with no file to read. */
unsigned load_meter_cpus(const LoadMeter *meter) {
    cpu_set_t allowed = {0};
    sched_getaffinity(0, sizeof(allowed), &allowed);
    return MAX(meter->cpus_at_start, (unsigned)CPU_COUNT(&allowed));
}
