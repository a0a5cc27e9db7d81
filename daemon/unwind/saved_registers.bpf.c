/* Writes each task's struct pt_regs as it is. It needs no CO-RE, which is what takes the time in loading a program: the
 * iterator's context and pt_regs have a fixed layout. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "unwind/saved_registers_record.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define COMMON_WORDS 21

struct iterator_meta {
    struct seq_file *seq;
};

struct iterator_context {
    struct iterator_meta *meta;
    struct task_struct *task;
};

SEC("iter/task")
int dump(struct iterator_context *context) {
    struct task_struct *task = context->task;
    if (!task)
        return 0;
    struct saved_registers record;
    const __u64 *words = (const __u64 *)bpf_task_pt_regs(task);
    /* On x86-64 the structure is shorter, and ends with the task's stack: the second read fails and gives zeros. */
    bpf_probe_read_kernel(record.words, COMMON_WORDS * sizeof(__u64), words);
    bpf_probe_read_kernel(record.words + COMMON_WORDS, (SAVED_WORDS - COMMON_WORDS) * sizeof(__u64),
                          words + COMMON_WORDS);
    bpf_seq_write(context->meta->seq, &record, sizeof(record));
    return 0;
}
