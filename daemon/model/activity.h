/* How busy a host is, and who keeps its CPUs busy. Pure. */
#pragma once

#include "model/task.h"

typedef enum Pressure {
    PRESSURE_CPU,
    PRESSURE_IO,
    PRESSURE_MEMORY,
    PRESSURE_COUNT,
} Pressure;

typedef struct HostLoad {
    bool has_load, has_pressure;
    double load;                       /* the kernel's average of one minute */
    unsigned pressure[PRESSURE_COUNT]; /* percent of the time since the last sample in which some task waited for it */
} HostLoad;

/* The time that the threads of one program in one unit spent in R, as the samples make it. */
typedef struct CpuUse {
    Task *program; /* its name and owner, and its pid if it was one process */
    usec_t running_us, queued_us;
} CpuUse;

typedef struct Activity {
    usec_t start, end;
    CpuUse *uses;
    size_t count;
} Activity;

/* Its name in JSON, and that of its file in /proc/pressure. */
const char *pressure_name(Pressure pressure);

/* A task with no more than the name, the owner and the process id of this one. */
NEVER_NULL Task *task_as_program(const Task *task);
/* The same for all tasks of one unit or pod, and for all that have none. */
uint64_t task_owner_key(const Task *task);

void activity_done(Activity *activity);
#define activity_done_cleanup activity_done
