/* The host's load and pressure, for the sampler. Only load_meter_open() may BLOCK. */
#pragma once

#include "model/activity.h"

typedef struct LoadMeter {
    int pressure_fds[PRESSURE_COUNT];
    uint64_t stalled_us[PRESSURE_COUNT];
    usec_t read_mono; /* 0 unless the totals are known */
    unsigned cpus_at_start;
} LoadMeter;

void load_meter_open(LoadMeter *meter);
void load_meter_close(LoadMeter *meter);

/* The first reading has no pressure, since that is a share of the time between two. */
HostLoad load_meter_read(LoadMeter *meter);
unsigned load_meter_cpus(const LoadMeter *meter);
