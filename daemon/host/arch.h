/* Everything that depends on the CPU architecture: x86-64 and arm64. BPF programs get it through kernel.bpf.h. */
#pragma once

#include <linux/types.h>

/* What the kernel saved of the user registers on entry. */
struct user_registers {
    __s64 number; /* of the system call, or -1 */
    __u64 args[6], sp, pc, fp;
    __u64 link; /* 0 where there is no link register */
};

#ifdef __bpf__

#if defined(TARGET_x86_64) || defined(TARGET_AMD64)

#define TS_COMPAT 0x2

struct thread_info {
    __u32 status;
} CORE;

struct thread_struct {
    unsigned long sp;
} CORE;

struct pt_regs {
    unsigned long bp, bx, r10, r9, r8, cx, dx, si, di, orig_ax, ip, sp;
} CORE;

/* Where return addresses lie unsigned on the user stack, BPF can follow the frame pointers itself from these. */
#define ARCH_USER_FRAME(regs) \
    { .pc = (regs)->ip, .sp = (regs)->sp, .fp = (regs)->bp }
#define ARCH_SYSCALL_NUMBER(regs) ((int)(regs)->orig_ax)

#define ARCH_SAVED_KERNEL_SP(task) BPF_CORE_READ(task, thread.sp)
/* Of a kernel function, at a kprobe. */
#define ARCH_FIRST_ARGUMENT(regs) BPF_CORE_READ(regs, di)
#define ARCH_SECOND_ARGUMENT(regs) BPF_CORE_READ(regs, si)

static __always_inline void arch_read_user_registers(struct pt_regs *regs, struct thread_info *info,
                                                     struct user_registers *out) {
    out->number = (int)BPF_CORE_READ(regs, orig_ax);
    out->sp = BPF_CORE_READ(regs, sp);
    out->pc = BPF_CORE_READ(regs, ip);
    out->fp = BPF_CORE_READ(regs, bp);
    out->args[2] = BPF_CORE_READ(regs, dx);
    if (BPF_CORE_READ(info, status) & TS_COMPAT) {
        out->args[0] = BPF_CORE_READ(regs, bx);
        out->args[1] = BPF_CORE_READ(regs, cx);
        out->args[3] = BPF_CORE_READ(regs, si);
        out->args[4] = BPF_CORE_READ(regs, di);
        out->args[5] = out->fp;
    } else {
        out->args[0] = BPF_CORE_READ(regs, di);
        out->args[1] = BPF_CORE_READ(regs, si);
        out->args[3] = BPF_CORE_READ(regs, r10);
        out->args[4] = BPF_CORE_READ(regs, r8);
        out->args[5] = BPF_CORE_READ(regs, r9);
    }
}

#elif defined(TARGET_aarch64) || defined(TARGET_arm64)

struct thread_info {
    unsigned long flags;
} CORE;

struct cpu_context {
    unsigned long sp;
} CORE;

struct thread_struct {
    struct cpu_context cpu_context;
} CORE;

struct pt_regs {
    __u64 regs[31], sp, pc, orig_x0;
    __s32 syscallno;
} CORE;

#define ARCH_SAVED_KERNEL_SP(task) BPF_CORE_READ(task, thread.cpu_context.sp)
#define ARCH_FIRST_ARGUMENT(saved) BPF_CORE_READ(saved, regs[0])
#define ARCH_SECOND_ARGUMENT(saved) BPF_CORE_READ(saved, regs[1])

static __always_inline void arch_read_user_registers(struct pt_regs *regs, struct thread_info *info,
                                                     struct user_registers *out) {
    out->number = BPF_CORE_READ(regs, syscallno);
    out->sp = BPF_CORE_READ(regs, sp);
    out->pc = BPF_CORE_READ(regs, pc);
    out->fp = BPF_CORE_READ(regs, regs[29]);
    out->link = BPF_CORE_READ(regs, regs[30]);
    bpf_core_read(out->args, sizeof(out->args), &regs->regs);
    out->args[0] = BPF_CORE_READ(regs, orig_x0);
}

#else
#error "the BPF programs support x86-64 and arm64: configure with -DKSTACKS_BPF=OFF"
#endif

#else /* not BPF */

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__)

/* 32-bit programs number their system calls differently. They enter the kernel through these functions. */
#define ARCH_COMPAT_SECCOMP SCMP_ARCH_X86
#define ARCH_COMPAT_ENTRY_FRAMES \
    "do_fast_syscall_32", "do_int80_", "do_syscall_32", "entry_SYSENTER_compat", "entry_SYSCALL_compat", \
        "entry_INT80_compat", "asm_int80_emulation"

/* User registers go by their DWARF numbers, as in libunwind. */
#define ARCH_ELF_MACHINE EM_X86_64
#define ARCH_REGISTER_COUNT 17
#define ARCH_REGISTER_FP 6
#define ARCH_REGISTER_SP 7
#define ARCH_REGISTER_PC 16
/* A call pushes its return address. What is said of a link register below is there only so that all code compiles. */
#define ARCH_HAS_LINK_REGISTER false
#define ARCH_REGISTER_LINK ARCH_REGISTER_PC
#define ARCH_STACK_ALIGNMENT 8 /* that always holds */
#define ARCH_CALLEE_SAVED_REGISTERS (1U << 3 | 1U << 6 | 0xfU << 12)
#define ARCH_SYSCALL_ARGUMENT_REGISTERS 5, 4, 1, 10, 8, 9
/* perf's number for each register. */
#define ARCH_PERF_REGISTERS 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8
/* Where these lie in the kernel's struct pt_regs, in words. Its layout is part of the ABI. */
#define ARCH_SAVED_FP 4
#define ARCH_SAVED_SP 19
#define ARCH_SAVED_PC 16
#define ARCH_SAVED_LINK ARCH_SAVED_PC
/* A leaf function may keep this many bytes below the stack pointer. */
#define ARCH_RED_ZONE 128
/* The interrupted stack pointer, in the ucontext_t of a signal frame. */
#define ARCH_CONTEXT_SP(context) ((uint64_t)(context)->uc_mcontext.gregs[REG_RSP])
#define ARCH_CONTEXT_REGISTERS_BYTES sizeof(gregset_t)

/* The functions below look at this many bytes of code. */
#define ARCH_CODE_BYTES 8
#define ARCH_PROLOGUE_BYTES 64

/* Whether the code just before `address` is a call. `*ret_target` is what it calls, or 0 if that is indirect. */
static inline bool arch_ends_in_call(const uint8_t code[ARCH_CODE_BYTES], uint64_t address, uint64_t *ret_target) {
    *ret_target = 0;
    if (code[3] == 0xe8) {
        int32_t distance;
        memcpy(&distance, code + 4, sizeof(distance));
        *ret_target = address + distance;
        return true;
    }
    for (int length = 2; length < ARCH_CODE_BYTES; length++)
        if (code[ARCH_CODE_BYTES - length] == 0xff && (code[ARCH_CODE_BYTES - length + 1] & 0x38) == 0x10)
            return true;
    return false;
}

/* Whether a function does nothing but jump, as a PLT entry does. */
static inline bool arch_is_stub(const uint8_t code[ARCH_CODE_BYTES]) {
    if (memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0) /* endbr64 */
        code += 4;
    if (code[0] == 0xf2) /* bnd */
        code++;
    return code[0] == 0xe9 || code[0] == 0xeb || (code[0] == 0xff && code[1] == 0x25);
}

/* What a function's prologue reserves for its local variables, or 0. */
static inline uint32_t arch_locals_size(const uint8_t code[ARCH_PROLOGUE_BYTES]) {
    for (int i = 0; i + 7 <= ARCH_PROLOGUE_BYTES; i++) {
        uint32_t size;
        memcpy(&size, code + i + 3, sizeof(size));
        if (memcmp(code + i, "\x48\x83\xec", 3) == 0) /* sub $imm8, %rsp */
            return size & 0x7f;
        if (memcmp(code + i, "\x48\x81\xec", 3) == 0) /* sub $imm32, %rsp */
            return size;
    }
    return 0;
}

/* Whether the code seems to move the stack pointer by a computed amount, as alloca() does. */
static inline bool arch_grows_stack(const uint8_t *code, size_t size) {
    for (size_t i = 0; i + 3 <= size; i++) /* sub or mov, from a register to %rsp */
        if ((code[i] & 0xfb) == 0x48 && (code[i + 1] == 0x29 || code[i + 1] == 0x89) && (code[i + 2] & 0xc7) == 0xc4)
            return true;
    return false;
}

/* A return address as it was before pointer authentication signed it. */
static inline uint64_t arch_strip_signature(uint64_t address) {
    return address;
}

/* Whether the code stores the link register, and so may go on to overwrite it. */
static inline bool arch_saves_link(const uint8_t *code, size_t size) {
    (void)code, (void)size;
    return false;
}

/* Whether this is the code to which a signal handler returns, where that has no unwind table. glibc's has one here. */
static inline bool arch_is_signal_return(const uint8_t code[ARCH_CODE_BYTES]) {
    (void)code;
    return false;
}

/* From the stack pointer at that code to the interrupted registers, which are in the order of their numbers. */
#define ARCH_SIGNAL_REGISTERS_OFFSET 0

#elif defined(__aarch64__)

#include <signal.h>
#include <stddef.h>

#define ARCH_COMPAT_SECCOMP SCMP_ARCH_ARM
#define ARCH_COMPAT_ENTRY_FRAMES "el0_svc_compat", "el0t_32_sync", "el0_sync_compat"

#define ARCH_ELF_MACHINE EM_AARCH64
#define ARCH_REGISTER_COUNT 33
#define ARCH_REGISTER_FP 29
#define ARCH_REGISTER_SP 31
#define ARCH_REGISTER_PC 32
/* A call leaves its return address in x30, and a function that calls no other never stores it. */
#define ARCH_HAS_LINK_REGISTER true
#define ARCH_REGISTER_LINK 30
#define ARCH_STACK_ALIGNMENT 16
#define ARCH_CALLEE_SAVED_REGISTERS (0x7ffU << 19)
#define ARCH_SYSCALL_ARGUMENT_REGISTERS 0, 1, 2, 3, 4, 5
#define ARCH_PERF_REGISTERS \
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, \
        31, 32
#define ARCH_SAVED_FP 29
#define ARCH_SAVED_SP 31
#define ARCH_SAVED_PC 32
#define ARCH_SAVED_LINK 30
#define ARCH_RED_ZONE 0
#define ARCH_CONTEXT_SP(context) ((uint64_t)(context)->uc_mcontext.sp)
#define ARCH_CONTEXT_REGISTERS_BYTES offsetof(mcontext_t, pstate)

#define ARCH_CODE_BYTES 8
#define ARCH_PROLOGUE_BYTES 64

static inline uint32_t arch_instruction(const uint8_t *code) {
    return code[0] | code[1] << 8 | code[2] << 16 | (uint32_t)code[3] << 24;
}

static inline bool arch_ends_in_call(const uint8_t code[ARCH_CODE_BYTES], uint64_t address, uint64_t *ret_target) {
    uint32_t instruction = arch_instruction(code + 4);
    *ret_target = 0;
    if (instruction >> 26 == 0x25) { /* bl */
        *ret_target = address - 4 + (int32_t)(instruction << 6) / 16;
        return true;
    }
    /* blr, and its forms that authenticate the target */
    return (instruction & 0xfffffc1f) == 0xd63f0000 || (instruction & 0xfefff800) == 0xd63f0800;
}

static inline bool arch_is_stub(const uint8_t code[ARCH_CODE_BYTES]) {
    uint32_t instruction = arch_instruction(code);
    if (instruction == 0xd503245f) /* bti c */
        instruction = arch_instruction(code + 4);
    return instruction >> 26 == 0x05 || (instruction & 0x9f00001f) == 0x90000010; /* b, adrp x16 */
}

/* The frame record lies below the local variables here, so none are to be skipped. */
static inline uint32_t arch_locals_size(const uint8_t code[ARCH_PROLOGUE_BYTES]) {
    (void)code;
    return 0;
}

static inline bool arch_grows_stack(const uint8_t *code, size_t size) {
    (void)code, (void)size;
    return true;
}

/* Which bits hold the signature depends on the kernel's address size, so the CPU is asked. The instruction is xpaclri,
 * which does nothing on a CPU without pointer authentication. */
static inline uint64_t arch_strip_signature(uint64_t address) {
    register uint64_t link __asm__("x30") = address;
    __asm__("hint #7" : "+r"(link));
    return link;
}

static inline bool arch_saves_link(const uint8_t *code, size_t size) {
    for (size_t i = 0; i + 4 <= size; i += 4) {
        uint32_t instruction = arch_instruction(code + i);
        bool is_pair = (instruction & 0xfe400000) == 0xa8000000, is_single = (instruction & 0xfec00000) == 0xf8000000;
        if (((is_pair || is_single) && (instruction & 31) == 30) || (is_pair && (instruction >> 10 & 31) == 30))
            return true; /* stp or str */
    }
    return false;
}

static inline bool arch_is_signal_return(const uint8_t code[ARCH_CODE_BYTES]) {
    /* mov x8, #__NR_rt_sigreturn; svc #0 */
    return arch_instruction(code) == 0xd2801168 && arch_instruction(code + 4) == 0xd4000001;
}

#define ARCH_SIGNAL_REGISTERS_OFFSET (sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs))

#else
#error "kstacks supports x86-64 and arm64"
#endif

#endif
