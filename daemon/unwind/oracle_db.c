#include "unwind/oracle_db.h"

#include "host/host_files.h"
#include "unwind/stack_memory.h"

typedef struct OracleQuery {
    pid_t pid, tid;
    OracleAddresses addresses;
} OracleQuery;

typedef struct OracleRequest {
    OracleState *state;
    void (*done)(void *userdata);
    void *userdata;
} OracleRequest;

/* A positive time is that of the last wait, which is over. */
static int32_t current_event(int32_t event, int32_t wait_time) {
    return wait_time > 0 ? 0 : event;
}

bool oracle_peek(const TargetMemory *target, const OracleAddresses *addresses, int32_t *ret_event) {
    int32_t event, wait_time;
    if (target_memory_read(target, addresses->event, &event, sizeof(event)) < 0 ||
        target_memory_read(target, addresses->wait_time, &wait_time, sizeof(wait_time)) < 0)
        return false;
    *ret_event = current_event(event, wait_time);
    return true;
}

/* A process has no page table entry for shared memory that only others have touched. That memory is read all the same,
 * as no filesystem stands behind it. */
static int read_field(int task_fd, const TargetMemory *target, uint64_t address, int32_t *ret) {
    if (target_memory_read(target, address, ret, sizeof(*ret)) == 0)
        return 0;
    AUTO(stack_memory_close) StackMemory memory = STACK_MEMORY_CLOSED;
    int r = stack_memory_open(&memory, task_fd, 0);
    if (r < 0)
        return r;
    const Mapping *mapping = mappings_find(&memory.mappings, address);
    if (!mapping || mapping->end - address < sizeof(*ret))
        return -EFAULT;
    if (!mapping_is_memory(mapping))
        return -ENODATA;
    return read_exactly(target->mem_fd, address, ret, sizeof(*ret)) < 0 ? -EFAULT : 0;
}

static int run_read(Job *job) {
    OracleQuery order;
    cursor_copy(&job->request, &order, sizeof(order));
    AUTO(close) int task_fd = host_open_task(HOST_ROOT, order.pid, order.tid);
    AUTO(target_memory_close) TargetMemory target = TARGET_MEMORY_CLOSED;
    int r = task_fd < 0 ? task_fd : target_memory_open(task_fd, &target);
    if (r < 0)
        return r;

    OracleState state = {.bad_address = order.addresses.event};
    int32_t wait_time = 0;
    r = read_field(task_fd, &target, order.addresses.event, &state.event);
    if (r == 0)
        r = read_field(task_fd, &target, state.bad_address = order.addresses.wait_time, &wait_time);
    state.event = current_event(state.event, wait_time);

    /* The reply goes with an error too, because it names the bad address. */
    buffer_append(&job->reply, &state, sizeof(state));
    return r;
}

static const JobKind read_job = {.run = run_read, .timeout_us = 2 * SEC};

static void on_state(int result, Cursor *reply, void *userdata) {
    AUTO(free) OracleRequest *fetch = userdata;
    cursor_copy(reply, fetch->state, sizeof(*fetch->state));
    fetch->state->error = result;
    fetch->done(fetch->userdata);
}

void oracle_fetch(Pool *probes, pid_t pid, pid_t tid, const OracleAddresses *addresses, OracleState *ret,
                  void (*done)(void *userdata), void *userdata) {
    OracleRequest *fetch = NEW(OracleRequest);
    *fetch = (OracleRequest){ret, done, userdata};
    AUTO(buffer_done) Buffer request = {0};
    buffer_append(&request, &(OracleQuery){pid, tid, *addresses}, sizeof(OracleQuery));
    pool_submit(
        probes,
        &(JobOrder){.kind = &read_job, .target = pid, .request = &request, .on_reply = on_state, .userdata = fetch});
}
