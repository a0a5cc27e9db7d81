#include "host/perf_event.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* An event turns itself off before its ring is full, so no record wraps around. */
#define RING_BYTES ((size_t)64 * 1024)
#define STACK_BYTES (60 * 1024)
#define MAX_KERNEL_SAMPLES 32U

static const uint8_t perf_numbers[ARCH_REGISTER_COUNT] = {ARCH_PERF_REGISTERS};

static uint64_t register_mask(void) {
    uint64_t mask = 0;
    FOREACH(number, perf_numbers, ELEMENTS(perf_numbers))
        mask |= UINT64_C(1) << *number;
    return mask;
}

static size_t mapping_size(void) {
    return getpagesize() + RING_BYTES;
}

static struct perf_event_attr common_attributes(usec_t period_us) {
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = period_us * 1000,
        .sample_type = PERF_SAMPLE_CALLCHAIN,
        .disabled = true,
        .exclude_callchain_user = true,
        .wakeup_events = 1,
    };
}

static int start(PerfEvent *event, const struct perf_event_attr *attributes, pid_t tid, unsigned count) {
    int fd = (int)syscall(SYS_perf_event_open, attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? -ENOSYS : -errno;
    void *ring = mmap(NULL, mapping_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED) {
        close_cleanup(&fd);
        return -errno;
    }
    *event = (PerfEvent){.fd = fd,
                         .ring = ring,
                         .user_stack = attributes->sample_stack_user > 0,
                         .user_only = attributes->exclude_kernel};
    int r = ioctl(fd, PERF_EVENT_IOC_REFRESH, count) < 0 ? -errno : 0;
    if (r < 0)
        perf_event_close(event);
    return r;
}

int perf_event_sample_kernel(PerfEvent *event, pid_t tid, usec_t period_us, unsigned count) {
    struct perf_event_attr attributes = common_attributes(period_us);
    return start(event, &attributes, tid, MIN(count, MAX_KERNEL_SAMPLES));
}

int perf_event_sample_user(PerfEvent *event, pid_t tid, usec_t period_us) {
    struct perf_event_attr attributes = common_attributes(period_us);
    attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes.sample_regs_user = register_mask();
    attributes.sample_stack_user = STACK_BYTES;
    int r = start(event, &attributes, tid, 1);
    if (r != -EACCES)
        return r;
    attributes.exclude_kernel = true;
    return start(event, &attributes, tid, 1);
}

static void parse_chain(Cursor *record, KernelChain *chain) {
    for (uint64_t left = cursor_u64(record); left > 0 && !record->failed; left--) {
        uint64_t address = cursor_u64(record);
        if (address < (uint64_t)PERF_CONTEXT_MAX && chain->count < PERF_MAX_FRAMES)
            chain->addresses[chain->count++] = address;
    }
}

/* The values come in the order of perf's numbers. */
static void parse_registers(Cursor *record, Registers *registers) {
    uint64_t abi = cursor_u64(record), values[ARCH_REGISTER_COUNT], mask = register_mask();
    if (abi == PERF_SAMPLE_REGS_ABI_NONE || !cursor_copy(record, values, sizeof(values)) ||
        abi != PERF_SAMPLE_REGS_ABI_64)
        return;
    for (unsigned number = 0; number < ARCH_REGISTER_COUNT; number++)
        register_set(registers, number,
                     values[__builtin_popcountll(mask & ((UINT64_C(1) << perf_numbers[number]) - 1))]);
}

static void parse_stack(Cursor *record, PerfSample *sample) {
    uint64_t room = cursor_u64(record);
    if (room == 0)
        return;
    sample->stack = cursor_take(record, room);
    uint64_t used = cursor_u64(record);
    sample->stack_size = MIN(used, room);
}

bool perf_event_next(PerfEvent *event, PerfSample *ret) {
    const struct perf_event_mmap_page *page = event->ring;
    const char *data = (const char *)event->ring + getpagesize();
    uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
    for (;;) {
        Cursor ring = CURSOR(data + event->taken, MIN(head, RING_BYTES) - event->taken);
        struct perf_event_header header;
        if (!cursor_copy(&ring, &header, sizeof(header)) || header.size < sizeof(header))
            return false;
        size_t size = header.size - sizeof(header);
        Cursor record = CURSOR(cursor_take(&ring, size), size);
        if (ring.failed)
            return false;
        event->taken += header.size;
        if (header.type != PERF_RECORD_SAMPLE)
            continue;

        *ret = (PerfSample){0};
        parse_chain(&record, &ret->kernel);
        if (event->user_stack) {
            parse_registers(&record, &ret->registers);
            parse_stack(&record, ret);
        }
        if (!record.failed)
            return true;
    }
}

void perf_event_close(PerfEvent *event) {
    if (event->ring) {
        munmap(event->ring, mapping_size());
        close(event->fd);
    }
    *event = (PerfEvent){0};
}
