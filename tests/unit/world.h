/* A pretend machine for the tests of waits and incidents: tasks that the test moves, and a clock that it turns. */
#pragma once

#include "diagnose/classify.h"
#include "diagnose/open_incidents.h"
#include "unit.h"

#define PERIOD_US (2 * SEC)
#define AFTER_US (10 * SEC)
#define EPOCH_US (1700000000 * SEC)

/* Stacks as /proc shows them, with spaces between the frames. */
#define NFS_STACK "rpc_wait_bit_killable __rpc_execute rpc_call_sync nfs3_proc_mkdir nfs_mkdir vfs_mkdir do_mkdirat"
#define DIRECTORY_LOCK_STACK "filename_create do_mkdirat __x64_sys_mkdir"
#define DISK_STACK "submit_bio_wait blkdev_issue_flush ext4_sync_file __x64_sys_fsync"
#define PAGE_STACK "folio_wait_bit_common filemap_get_pages filemap_read vfs_read"
#define THROTTLE_STACK "balance_dirty_pages balance_dirty_pages_ratelimited_flags generic_perform_write vfs_write"
#define VFORK_STACK "kernel_clone __do_sys_vfork"

typedef struct World {
    Settings settings;
    Waits *waits;
    Cases *cases;
    TaskList tasks; /* each sample gets copies of those whose state is not 0 */
    usec_t mono;
    IncidentList closed;
} World;

static inline void set_stack(Task *task, const char *frames) {
    AUTO(free) char *copy = xstrdup(frames);
    stack_unref(task->kernel_stack);
    task->kernel_stack = stack_new();
    for (char *rest, *frame = strtok_r(copy, " ", &rest); frame; frame = strtok_r(NULL, " ", &rest))
        stack_add(task->kernel_stack, frame);
    classify_task(task);
}

static inline Task *add_task(World *world, pid_t tid, char state, const char *frames) {
    AUTO(task_unref) Task *task = task_new();
    task->pid = task->tid = tid;
    task->state = state;
    task->comm = xasprintf("task%d", tid);
    task->sched = (SchedState){.birth = 1};
    set_stack(task, frames);
    task_list_add(&world->tasks, task);
    return world->tasks.items[world->tasks.count - 1];
}

static inline Task *on_mount(Task *task, const char *source, const char *path) {
    resource_assign(&task->resource, &(Resource){.path = (char *)path, .mount = "/mnt", .source = (char *)source});
    return task;
}

static inline Task *behind(Task *task, pid_t holder) {
    task->blocked_by = (TaskEdge){holder, EDGE_RWSEM, CERTAINTY_MEASURED};
    return task;
}

static inline void start_recorder(World *world, uint64_t seed) {
    waits_free_cleanup(&world->waits);
    cases_free_cleanup(&world->cases);
    world->waits = waits_new(AFTER_US);
    world->cases = cases_new("host", seed);
}

static inline void sample(World *world, unsigned times) {
    while (times-- > 0) {
        world->mono += PERIOD_US;
        Sample taken = {.time = EPOCH_US + world->mono, .time_mono = world->mono};
        FOREACH(task, world->tasks.items, world->tasks.count)
            if ((*task)->state) {
                AUTO(task_unref) Task *copy = task_copy(*task);
                task_list_add(&taken.tasks, copy);
            }
        waits_update(world->waits, &taken);
        task_list_done(&taken.tasks);
        cases_update(world->cases, world->waits, &world->settings, taken.time, taken.time_mono, taken.time_mono);

        for (Case *c = cases_first(world->cases), *following; c; c = following) {
            following = c->next;
            if (c->closed) {
                incident_list_add(&world->closed, c->incident);
                cases_release(world->cases, c);
            }
        }
    }
}

static inline size_t open_count(const World *world) {
    size_t count = 0;
    for (const Case *c = cases_first(world->cases); c; c = c->next)
        count++;
    return count;
}

static inline const Incident *the_incident(const World *world) {
    assert_int_equal(open_count(world), 1);
    return cases_first(world->cases)->incident;
}

static inline int world_set_up(void **state) {
    World *world = *state = NEW(World);
    world->settings.period_us = PERIOD_US;
    world->settings.after_us = AFTER_US;
    world->mono = HOUR;
    start_recorder(world, 1);
    return 0;
}

static inline int world_tear_down(void **state) {
    World *world = *state;
    waits_free(world->waits);
    cases_free(world->cases);
    task_list_done(&world->tasks);
    incident_list_done(&world->closed);
    free(world);
    return 0;
}

#define WORLD_TEST(name) cmocka_unit_test_setup_teardown(name, world_set_up, world_tear_down)
