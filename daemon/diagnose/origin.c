#include "diagnose/origin.h"

#include "model/frame_pattern.h"

/* A request may take this many times the mean, and still only be in a queue. */
#define LATENCY_SPREAD 10

bool task_syncs_everything(const Task *task) {
    return stack_has_frame(task->kernel_stack, 0,
                           "sys_sync ksys_sync sys_syncfs sync_filesystem sync_inodes_sb generic_shutdown_super");
}

bool task_awaits_heap(const Task *task) {
    static const char frames[] = "balance_dirty_pages* *_wait_writeback* wait_on_page_writeback* filemap_fdatawait* "
                                 "*_write_and_wait* *_fsync* sys_fdatasync wb_workfn nfs_wb_all nfs_commit_inode "
                                 "fuse_flush fuse_sync_writes blkdev_issue_* txg_wait_*";
    return task->cause == CAUSE_WRITEBACK || task->cause == CAUSE_FS_JOURNAL || task_syncs_everything(task) ||
           stack_has_frame(task->kernel_stack, 0, frames);
}

void origin_done(Origin *origin) {
    task_list_done(&origin->company);
}

bool latency_explains(const Reading *reading, usec_t wait_us) {
    return reading_has(reading, MEASURE_LATENCY_US) &&
           reading_value(reading, MEASURE_LATENCY_US) * LATENCY_SPREAD >= (double)wait_us;
}

bool origin_fits_latency(const Origin *origin, const Reading *reading) {
    /* Until a wait is long, nothing depends on it. */
    return origin->waited_us < origin->after_us || origin->request_us < origin->after_us / LATENCY_SPREAD ||
           latency_explains(reading, origin->request_us);
}
