/* The maps that several BPF programs declare alike. */
#pragma once

#include "host/kernel.bpf.h"

/* One value for each CPU, under the key 0. */
#define SCRATCH_MAP(name, value_type) \
    struct { \
        __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY); \
        __uint(max_entries, 1); \
        __type(key, __u32); \
        __type(value, value_type); \
    } name SEC(".maps")

#define RING_MAP(name, bytes) \
    struct { \
        __uint(type, BPF_MAP_TYPE_RINGBUF); \
        __uint(max_entries, bytes); \
    } name SEC(".maps")
