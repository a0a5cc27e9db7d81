/* Loads BPF programs quietly, and says in one line why not. Only under HAVE_BPF, apart from BPF_NOT_BUILT.
 *
 *     bpf_load_begin();
 *     struct x_bpf *skeleton = x_bpf__open_and_load();
 *     if (!skeleton)
 *         why = bpf_load_failure(errno);
 *
 * With KSTACKS_DEBUG_BPF in the environment, libbpf's and the verifier's messages go to stderr. */
#pragma once

#include "base/alloc.h"

#define BPF_NOT_BUILT "this build has no BPF support (it needs clang, bpftool and libbpf)"

/* Call before each skeleton is opened. */
void bpf_load_begin(void);
/* The reason why opening, loading or attaching failed with `error`, of either sign. The caller frees it. */
NEVER_NULL char *bpf_load_failure(int error);

struct bpf_program;
/* A link for bpf_iter_create() over all tasks, or from Linux 6.1 on over one process or thread. Negative, with errno
 * set, on failure. */
int bpf_task_iterator_link(const struct bpf_program *program, pid_t pid, pid_t tid);
