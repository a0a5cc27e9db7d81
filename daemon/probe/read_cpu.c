#include "probe/read_cpu.h"

#include <sched.h>

#include "host/cgroup_names.h"
#include "host/hierarchy.h"
#include "host/host_files.h"
#include "host/processes.h"
#include "probe/read_process.h"

#define WATCH_US (200 * MSEC)
#define MAX_USERS 512
#define MAX_UNITS 8

typedef struct Quota {
    double percent; /* of one CPU; 0 for none */
    usec_t throttled_us;
} Quota;

/* "2000 100000" or "max 100000". Version 1 has a file for each, and -1 for none. */
static Quota read_quota(const Hierarchy *hierarchy, const char *cgroup) {
    bool is_old = hierarchy->version == 1;
    AUTO(free) char *limit = hierarchy_read(hierarchy, cgroup, is_old ? "cpu.cfs_quota_us" : "cpu.max");
    uint64_t numbers[2] = {0}, throttled = 0;
    if (text_read_numbers(limit, numbers, ELEMENTS(numbers)) == 0)
        return (Quota){0};
    AUTO(free) char *period = is_old ? hierarchy_read(hierarchy, cgroup, "cpu.cfs_period_us") : NULL;
    text_read_numbers(period, &numbers[1], 1);
    AUTO(free) char *counters = hierarchy_read(hierarchy, cgroup, "cpu.stat");
    text_find_number(counters, is_old ? "throttled_time " : "throttled_usec ", &throttled);
    return (Quota){100.0 * (double)numbers[0] / (double)MAX(numbers[1], 1), is_old ? throttled / 1000 : throttled};
}

void read_cpu_limit(int root_fd, const ReadingRequest *request, Reading *reading) {
    Hierarchy hierarchy = hierarchy_find(root_fd, "cpu");
    AUTO(free) char *mount = hierarchy.mount;
    Quota quota = mount ? read_quota(&hierarchy, request->subject) : (Quota){0};
    if (quota.percent == 0)
        return;
    reading->label = xasprintf("%s%s", mount, request->subject);
    reading_set(reading, MEASURE_VERSION, hierarchy.version);
    reading_set(reading, MEASURE_QUOTA_PERCENT, quota.percent);
    reading_set(reading, MEASURE_THROTTLED_US, (double)quota.throttled_us);
}

static StarvationClue read_clue(const Hierarchy *hierarchy, const char *cgroups) {
    AUTO(task_unref) Task *task = task_new();
    cgroup_parse(cgroups, task);
    StarvationClue clue = {.owner = hash_string(HASH_SEED, task_owner(task)), .time_mono = clock_now(CLOCK_MONOTONIC)};
    AUTO(free) char *path = hierarchy->mount ? hierarchy_cgroup_of(hierarchy, "cpu", cgroups) : NULL;
    usec_t longest_us = 0;
    for (char *end = path && *path == '/' ? strchr(path, '\0') : NULL; end; end = strrchr(path, '/')) {
        *end = '\0';
        Quota quota = read_quota(hierarchy, path);
        clue.throttled_us += quota.throttled_us;
        if (quota.throttled_us > longest_us) {
            longest_us = quota.throttled_us;
            string_copy(clue.limit, sizeof(clue.limit), *path ? path : "/");
        }
    }
    return clue;
}

void read_starvation_clues(int root_fd, const ThreadSet *threads, Buffer *out) {
    Hierarchy hierarchy = hierarchy_find(root_fd, "cpu");
    AUTO(free) char *previous = NULL;
    StarvationClue clue = {0};
    FOREACH(thread, threads->items, threads->count) {
        AUTO(free) char *cgroups = host_read(root_fd, "proc/%d/task/%d/cgroup", thread->pid, thread->tid);
        if (!cgroups)
            continue;
        if (!streq(cgroups, previous))
            clue = read_clue(&hierarchy, cgroups);
        string_replace(&previous, cgroups);
        clue.tid = thread->tid;
        buffer_append(out, &clue, sizeof(clue));
    }
    free(hierarchy.mount);
}

typedef struct CpuUser {
    pid_t pid; /* first, for compare_pids() */
    uint64_t used_ns;
} CpuUser;

typedef struct CpuUsers {
    CpuUser *items;
    size_t count;
} CpuUsers;

static CpuUsers read_clocks(int root_fd) {
    AUTO(strings_done) Strings names = host_list(root_fd, SIZE_MAX, "proc");
    CpuUsers users = {xcalloc(names.count, sizeof(CpuUser)), 0};
    pid_t pid;
    FOREACH(name, names.items, names.count)
        if (parse_pid(*name, &pid) >= 0)
            users.items[users.count++] = (CpuUser){pid, process_cpu_time_ns(pid)};
    qsort(users.items, users.count, sizeof(CpuUser), compare_pids);
    return users;
}

static int busiest_first(const void *a, const void *b) {
    uint64_t x = ((const CpuUser *)a)->used_ns, y = ((const CpuUser *)b)->used_ns;
    return (x < y) - (x > y);
}

/* A process that is new has used all its time within the watch. */
static CpuUsers watch_clocks(int root_fd) {
    CpuUsers before = read_clocks(root_fd);
    usleep(WATCH_US);
    CpuUsers after = read_clocks(root_fd);
    FOREACH(user, after.items, after.count) {
        const CpuUser *earlier = bsearch(user, before.items, before.count, sizeof(CpuUser), compare_pids);
        user->used_ns -= earlier ? MIN(earlier->used_ns, user->used_ns) : 0;
    }
    free(before.items);
    qsort(after.items, after.count, sizeof(CpuUser), busiest_first);
    return after;
}

static bool may_run_on(pid_t pid, const cpu_set_t *cpus) {
    cpu_set_t own;
    if (CPU_COUNT(cpus) == 0 || sched_getaffinity(pid, sizeof(own), &own) < 0)
        return true;
    CPU_AND(&own, &own, cpus);
    return CPU_COUNT(&own) > 0;
}

static double share_of(const Dependency *user) {
    return measurements_get(&user->values, MEASURE_CPU_PERCENT);
}

static int largest_share_first(const void *a, const void *b) {
    return (share_of(a) < share_of(b)) - (share_of(a) > share_of(b));
}

/* Processes in no cgroup of their own each count by themselves. */
static void add_to_unit(Reading *units, const Dependency *process, double percent) {
    Dependency *unit = NULL;
    bool has_unit = process->detail && !streq(process->detail, "/");
    FOREACH(known, units->dependencies, units->dependency_count)
        if (has_unit && streq(known->detail, process->detail))
            unit = known;
    if (!unit)
        unit = reading_add_dependency(units, process);
    if (!has_unit)
        string_replace(&unit->detail, NULL);
    measurements_set(&unit->values, MEASURE_CPU_PERCENT, share_of(unit) + percent);
}

void read_cpu_users(int root_fd, const ReadingRequest *request, Reading *reading) {
    cpu_set_t cpus;
    if (sched_getaffinity(request->pid, sizeof(cpus), &cpus) < 0)
        CPU_ZERO(&cpus);
    double cpu_count = CPU_COUNT(&cpus) ?: (double)sysconf(_SC_NPROCESSORS_ONLN), total_ns = 0;
    reading_set(reading, MEASURE_CPUS, cpu_count);

    CpuUsers users = watch_clocks(root_fd);
    AUTO(free) CpuUser *items = users.items;
    FOREACH(user, items, users.count) {
        if (user->used_ns > 0 && !may_run_on(user->pid, &cpus))
            user->used_ns = 0;
        total_ns += (double)user->used_ns;
    }
    /* What no process accounts for went to interrupts, to a hypervisor or to another PID namespace. */
    total_ns = MAX(total_ns, cpu_count * WATCH_US * 1000);

    AUTO(readings_done) Readings scratch = {0};
    Reading *units = readings_add(&scratch, READING_CPU_USERS, NULL);
    FOREACH(user, items, MIN(users.count, MAX_USERS)) {
        /* The status of a workqueue worker takes a global lock, and its statm is all zeros. */
        AUTO(free) char *memory = user->used_ns > 0 ? host_read(root_fd, "proc/%d/statm", user->pid) : NULL;
        ProcStatus status;
        if (!memory || *memory == '0' || proc_read_status(root_fd, &status, "proc/%d/status", user->pid) < 0)
            continue;
        AUTO(readings_done) Readings one = {0};
        add_to_unit(units, reading_add_user(root_fd, readings_add(&one, READING_CPU_USERS, NULL), &status),
                    100 * (double)user->used_ns / total_ns);
    }
    if (units->dependency_count > 0)
        qsort(units->dependencies, units->dependency_count, sizeof(Dependency), largest_share_first);
    FOREACH(unit, units->dependencies, MIN(units->dependency_count, MAX_UNITS))
        if (share_of(unit) >= 1)
            reading_add_dependency(reading, unit);
}
