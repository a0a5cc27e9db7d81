/* Counts the AIO requests that a process has in flight, which no file in /proc does. Each holds a reference to its
 * context, and the kernel counts those for each CPU. Needs Linux 6.1. */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "probe/sleep/aio_context_record.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define CORE __attribute__((preserve_access_index))
#define MAX_CONTEXTS 1024
#define MAX_CPUS 8192
#define REFERENCE_FLAGS 3UL

struct percpu_ref {
    unsigned long percpu_count_ptr;
} CORE;

struct kioctx {
    struct percpu_ref reqs;
    unsigned long user_id;
} CORE;

struct kioctx_table {
    unsigned nr;
    struct kioctx *table[1];
} CORE;

struct mm_struct {
    struct kioctx_table *ioctx_table;
} CORE;

struct task_struct {
    struct mm_struct *mm;
} CORE;

struct bpf_iter_meta {
    struct seq_file *seq;
} CORE;

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
} CORE;

struct bpf_array {
    void *pptrs[1];
} CORE;

/* Where its value lies for a CPU, against the pointer that the map keeps, tells where any variable lies for that CPU.
 */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} landmark SEC(".maps");

struct count {
    struct seq_file *out;
    __u64 contexts, landmark, counter;
    struct aio_context_record record;
};

static __always_inline __u64 read_number(const void *address) {
    __u64 number = 0;
    bpf_probe_read_kernel(&number, sizeof(number), address);
    return number;
}

static long add_cpu(__u32 cpu, struct count *count) {
    __u32 key = 0;
    void *value = bpf_map_lookup_percpu_elem(&landmark, &key, cpu);
    if (!value)
        return 1;
    count->record.requests += read_number((void *)(count->counter + read_number(&value) - count->landmark));
    return 0;
}

static long write_context(__u32 index, struct count *count) {
    struct kioctx *context = (void *)read_number((void *)(count->contexts + index * sizeof(void *)));
    if (!context)
        return 0;
    /* One reference is the context's own. */
    count->record = (struct aio_context_record){.id = BPF_CORE_READ(context, user_id), .requests = -1};
    count->counter = BPF_CORE_READ(context, reqs.percpu_count_ptr) & ~REFERENCE_FLAGS;
    bpf_loop(MAX_CPUS, add_cpu, count, 0);
    bpf_seq_write(count->out, &count->record, sizeof(count->record));
    return 0;
}

SEC("iter/task")
int count_requests(struct bpf_iter__task *iteration) {
    struct task_struct *task = iteration->task;
    struct kioctx_table *table = task ? BPF_CORE_READ(task, mm, ioctx_table) : NULL;
    if (!table)
        return 0;
    void *map = &landmark;
    struct bpf_array *array = (void *)read_number(&map);
    struct count count = {.out = iteration->meta->seq,
                          .contexts = (__u64)table + bpf_core_field_offset(table->table),
                          .landmark = read_number((void *)array + bpf_core_field_offset(array->pptrs))};
    __u32 contexts = BPF_CORE_READ(table, nr);
    bpf_loop(contexts < MAX_CONTEXTS ? contexts : MAX_CONTEXTS, write_context, &count, 0);
    return 0;
}
