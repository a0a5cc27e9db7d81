/* Which task of a pasted log waits for which, and which one leads. */
#include "unit.h"

#include "diagnose/log_incidents.h"
#include "paste/paste.h"
#include "present/outputs.h"

#define MUTEX "schedule schedule_preempt_disabled __mutex_lock "
#define RWSEM "schedule rwsem_down_write_slowpath down_write "
#define DONE "schedule schedule_timeout wait_for_completion "
#define DISK "schedule io_schedule bit_wait_io __wait_on_buffer "
#define WORKER " process_one_work worker_thread kthread ret_from_fork"
#define SYSCALL " do_syscall_64 entry_SYSCALL_64_after_hwframe"

/* A line "@comm tid frame frame[module] frame+0x1c" becomes a hung-task report, with "&" for "@" one of sysrq-w, and
 * with the id 0 a stack with no head. Other lines stay. */
static void expand_line(Buffer *log, char *line) {
    if (!strchr("@&", *line)) {
        buffer_printf(log, "%s\n", line);
        return;
    }
    char *rest = line + 1, *comm = strsep(&rest, " "), *tid = strsep(&rest, " ");
    if (*line == '@' && !streq(tid, "0"))
        buffer_printf(log, "INFO: task %s:%s blocked for more than 120 seconds.\n", comm, tid);
    if (!streq(tid, "0"))
        buffer_printf(log, "task:%s state:D stack:0 pid:%s ppid:%d flags:0x00004000\n", comm, tid,
                      rest && strstr(rest, " kthread") ? 2 : 1);
    buffer_puts(log, rest ? "Call Trace:\n" : "");
    for (const char *frame; (frame = strsep(&rest, " "));) {
        int length = (int)strcspn(frame, "[");
        buffer_printf(log, " %.*s%s/0x400 %s\n", length, frame, strchr(frame, '+') ? "" : "+0x80", frame + length);
    }
}

static char *explain(const char *sketch, bool json) {
    AUTO(buffer_done) Buffer log = {0};
    AUTO(free) char *copy = xstrdup(sketch);
    for (char *rest = copy, *line; (line = strtok_r(rest, "\n", &rest));)
        expand_line(&log, line);
    AUTO(paste_free) Paste *paste = paste_new();
    paste_feed(paste, log.data, log.length);
    assert_null(paste_end_input(paste));
    AUTO(paste_result_done) PasteResult result = paste_take_result(paste);
    AUTO(incident_list_done)
    IncidentList incidents = log_incidents_find(&result.tasks, &result.owners, &result.clues, &result.messages);

    Buffer out = {0};
    Diagnosis diagnosis = {.pasted = true, .tasks = result.tasks, .incidents = incidents, .notes = result.notes};
    if (json) {
        present_diagnosis_json(&diagnosis, &out);
        return buffer_take(&out);
    }
    FOREACH(incident, incidents.items, incidents.count) {
        FOREACH(task, (*incident)->tasks.items, (*incident)->tasks.count) {
            buffer_printf(&out, "%s%d", task == (*incident)->tasks.items ? "" : " ", (*task)->tid);
            if ((*task)->blocked_by.tid)
                buffer_printf(&out, ">%d", (*task)->blocked_by.tid);
        }
        buffer_puts(&out, incident + 1 < incidents.items + incidents.count ? " | " : "");
    }
    buffer_putc(&out, '\n');
    present_diagnosis_text(&diagnosis, &(TextStyle){0}, &out);
    return buffer_take(&out);
}

/* `links` is as "1 2>1 | 3": the incidents in their order, each with its lead first, and whom each task waits for. */
static void expect_words(const char *sketch, const char *links, const char *words) {
    AUTO(free) char *got = explain(sketch, false);
    const char *rest = startswith(got, links);
    if (!rest || *rest != '\n' || !strstr(got, words))
        fail_msg("got\n%s\ninstead of \"%s\" with \"%s\"", got, links, words);
}

static void expect(const char *sketch, const char *links) {
    expect_words(sketch, links, "");
}

#define UNBIND "@rmmod 10 " DONE "__flush_work __cancel_work_sync acme_remove[acme] pci_device_remove" SYSCALL "\n"
#define POLLER "@kworker/1:2 20 " DONE "acme_send[acme] acme_poll[acme]" WORKER "\n"

static void a_flush_leads_to_the_worker_in_its_code(void **state) {
    (void)state;
    expect_words(UNBIND POLLER, "20 10>20", "The likely root is kworker/1:2[20] in acme_send, with 1 task behind it.");
    expect_words(UNBIND POLLER, "20 10>20", "waits for a workqueue, likely behind 20");
    expect("@umount 10 " DONE "__flush_workqueue acme_put_super generic_shutdown_super" SYSCALL "\n"
           "@kworker/1:2 20 " DONE "acme_send acme_poll" WORKER,
           "20 10>20");
    expect("@rmmod 10 " DONE "kthread_stop acme_remove[acme]" SYSCALL "\n" POLLER "@acmed 30 " DONE
           "acme_loop[acme] kthread ret_from_fork",
           "30 10>30 | 20");
}

static void a_flush_is_not_linked_to_a_stranger_or_to_one_of_two(void **state) {
    (void)state;
    expect(UNBIND "@kworker/1:2 20 " DONE "other_send[other] other_poll[other]" WORKER, "20 | 10");
    expect(UNBIND POLLER "@kworker/2:2 21 " DONE "acme_reset[acme]" WORKER, "20 | 21 | 10");
}

static void the_list_of_workqueues_names_the_flushed_worker(void **state) {
    (void)state;
    expect(UNBIND POLLER "@kworker/2:2 21 " DONE "acme_reset[acme]" WORKER "\n"
                         "workqueue events: flags=0x0\n"
                         "  pwq 4: cpus=2 node=0 flags=0x0 nice=0 active=2/256\n"
                         "    in-flight: 20:acme_poll [acme], 21:acme_reset [acme] BAR(10)\n",
           "21 10>21 | 20");
}

static void work_on_a_cpu_waits_for_the_task_that_keeps_it(void **state) {
    (void)state;
    expect("@khugepaged 10 " DONE "__flush_work __lru_add_drain_all khugepaged kthread ret_from_fork\n"
           "watchdog: BUG: soft lockup - CPU#2 stuck for 44s! [one:31]\nCall Trace:\n one_loop+0x1/0x9\n "
           "one_ioctl+0x1/0x9\n"
           "watchdog: BUG: soft lockup - CPU#3 stuck for 44s! [two:32]\nCall Trace:\n two_loop+0x1/0x9\n "
           "two_ioctl+0x1/0x9\n"
           "workqueue mm_percpu_wq: flags=0x8\n"
           "  pwq 6: cpus=3 node=0 flags=0x0 nice=0 active=1/256\n"
           "    pending: lru_add_drain_per_cpu BAR(10)\n",
           "32 10>32 | 31");
}

static void a_flush_under_the_lock_that_its_work_wants_is_a_deadlock(void **state) {
    (void)state;
    expect_words(UNBIND "@kworker/1:2 20 " MUTEX "acme_poll[acme]" WORKER, "10>20 20>10",
                 "Likely deadlock: a cycle of waits, with rmmod[10] in it.");
}

#define OPENER(tid) "@app " #tid " " MUTEX "acme_open+0x20 chrdev_open" SYSCALL "\n"
#define INSIDE(tid) "@tool " #tid " " DONE "fw_load acme_open+0x90 chrdev_open" SYSCALL "\n"

static void waiters_follow_the_one_task_that_is_past_the_lock(void **state) {
    (void)state;
    expect_words(OPENER(1) OPENER(2) INSIDE(3), "3 1>3 2>3", "a kernel mutex likely held by 3");
    expect(OPENER(1) "@tool 3 " DONE "acme_reset acme_ioctl" SYSCALL, "3 1>3");
    expect(OPENER(1) INSIDE(3) "@tool 4 " DONE "acme_reset acme_ioctl" SYSCALL, "3 1>3 | 4");
    expect("@ss 1 " MUTEX "sock_diag_rcv netlink_unicast" SYSCALL "\n"
           "@ss 3 " DONE "call_usermodehelper_exec __request_module sock_diag_rcv_msg sock_diag_rcv" SYSCALL,
           "3 1>3");
    expect("@ls 1 " RWSEM "walk_component path_lookupat" SYSCALL "\n"
           "&mv 2 schedule rpc_wait_bit_killable[sunrpc] nfs_rename[nfs] vfs_rename" SYSCALL,
           "2 1>2");
}

static void a_lock_with_no_single_holder_has_none(void **state) {
    (void)state;
    expect(OPENER(1) OPENER(2), "1 2");
    expect(OPENER(1) INSIDE(3) INSIDE(4), "3 4 | 1");
    expect(OPENER(1) "@tool 3 " DONE "other_reset other_ioctl" SYSCALL, "3 | 1");
    expect(OPENER(1) "@tool 3 " MUTEX "acme_read vfs_read ksys_read" SYSCALL, "3 | 1");
    expect("@a 1 " RWSEM "ext4_buffered_write_iter[ext4] vfs_write" SYSCALL "\n"
           "@b 2 schedule rpc_wait_bit_killable[sunrpc] nfs_rename[nfs] vfs_rename" SYSCALL,
           "2 | 1");
}

static void a_chain_that_ends_at_a_lock_has_no_root(void **state) {
    (void)state;
    expect_words(OPENER(1) "@tool 3 " MUTEX "fw_load acme_open+0x90 chrdev_open" SYSCALL, "3 1>3",
                 "The waits likely lead to tool[3] in fw_load, with 1 task behind it.");
}

#define FSYNC "@db 1 schedule jbd2_log_wait_commit ext4_sync_file" SYSCALL "\n"
#define JBD2(name) "@jbd2/" name " " DISK "jbd2_journal_commit_transaction kjournald2 kthread ret_from_fork\n"
#define TXG_WAIT "@zfs 1 schedule cv_wait_common[spl] txg_wait_synced[zfs] zfs_ioc_snapshot[zfs]" SYSCALL "\n"

static void waiters_follow_the_thread_that_commits(void **state) {
    (void)state;
    expect(FSYNC JBD2("sda1-8 2"), "2 1>2");
    expect(TXG_WAIT "@txg_sync 2 schedule io_schedule cv_wait_common[spl] zio_wait[zfs] spa_sync[zfs] kthread\n"
                    "@z_wr_iss 3 " RWSEM "dbuf_write_ready[zfs] zio_execute[zfs] taskq_thread[spl] kthread\n",
           "3 1>2 2>3");
    expect("@cp 1 schedule wait_current_trans[btrfs] start_transaction[btrfs] btrfs_create[btrfs]" SYSCALL "\n"
           "@sync 2 schedule wait_for_commit[btrfs] btrfs_commit_transaction[btrfs]" SYSCALL "\n"
           "@btrfs-transacti 3 " DONE "write_all_supers[btrfs] btrfs_commit_transaction[btrfs] kthread\n",
           "3 1>3 2>3");
    expect("@cp 1 schedule xlog_grant_head_wait[xfs] xfs_log_reserve[xfs]" SYSCALL "\n"
           "@xfsaild/sdb 2 schedule io_schedule blk_mq_get_tag xfs_buf_submit[xfs] xfsaild[xfs] kthread\n",
           "2 1>2");
}

static void of_two_commit_threads_neither_is_chosen(void **state) {
    (void)state;
    AUTO(free) char *json = explain(FSYNC JBD2("sda1-8 2") JBD2("sdb1-8 3"), true);
    assert_null(strstr(json, "blocked_by"));
}

static void a_thread_and_its_one_client_are_no_deadlock(void **state) {
    (void)state;
    expect(TXG_WAIT "@txg_sync 2 " MUTEX "dbuf_sync_list[zfs] spa_sync[zfs] kthread\n", "2 1>2");
}

#define HELD(count, task) #count " locks held by " task ":\n"
#define LOCK(number, address, at) " #" #number ": ffff8880000" #address " (&dev->lock){+.+.}-{3:3}, at: " at "/0x400\n"
#define READER(tid) "@cat " #tid " " MUTEX "one_read+0x20" SYSCALL "\n"
#define READER_LOCKS(tid) HELD(1, "cat/" #tid) LOCK(0, 0a000, "one_read+0x20")

static void lockdep_names_the_holder(void **state) {
    (void)state;
    expect(READER(1) "@a 2 " DONE "two_reset" SYSCALL "\n@b 3 " DONE "one_reset" SYSCALL "\n" READER_LOCKS(1)
               HELD(1, "a/2") LOCK(0, 0a000, "two_reset+0x10") HELD(1, "b/3") LOCK(0, 0b000, "one_reset+0x10"),
           "2 1>2 | 3");
    /* It has gone on from the listed lock to one that lockdep does not know. */
    expect(READER(1) "@cat 2 " MUTEX "one_read+0x90" SYSCALL "\n" READER_LOCKS(1) READER_LOCKS(2), "2 1>2");
}

static void lockdep_names_holders_that_have_no_stack(void **state) {
    (void)state;
    expect_words(READER(1) READER_LOCKS(1) HELD(2, "mid/2") LOCK(0, 0a000, "f+0x1") LOCK(1, 0b000, "g+0x1")
                     HELD(2, "kworker/u8:1/3") LOCK(0, 0b000, "h+0x1") LOCK(1, 0c000, "i+0x1"),
                 "3 1>2 2>3", "The likely root is kworker/u8:1[3]");
    expect(READER(1) READER_LOCKS(1) HELD(1, "a/2") LOCK(0, 0a000, "f+0x1"), "2 1>2");
    /* Each of the two may be one more waiter. */
    expect(READER(1) READER_LOCKS(1) HELD(1, "a/2") LOCK(0, 0a000, "f+0x1") HELD(1, "b/3") LOCK(0, 0a000, "g+0x1"),
           "1");
    expect(READER(1) READER(2) READER_LOCKS(1) READER_LOCKS(2), "1 2");
}

static void a_lock_that_nobody_lists_is_with_the_one_running_task(void **state) {
    (void)state;
    expect(READER(1) READER_LOCKS(1) HELD(2, "busy/2"), "2 1>2");
    expect(READER(1) READER_LOCKS(1) HELD(2, "busy/2") HELD(1, "other/3"), "1");
}

static void writers_follow_the_task_that_is_still_freezing(void **state) {
    (void)state;
#define WRITER "@db 1 schedule percpu_rwsem_wait __percpu_down_read mnt_want_write do_unlinkat" SYSCALL "\n"
    expect(WRITER "@fsfreeze 2 " DISK "sync_filesystem freeze_super" SYSCALL, "2 1>2");
    expect(WRITER "@rm 2 " DONE "other_remove do_unlinkat" SYSCALL, "2 | 1");
}

static void lockdep_shows_cycles(void **state) {
    (void)state;
    expect_words(READER(1) "@b 2 " MUTEX "two_write+0x30" SYSCALL "\n" HELD(2, "cat/1") LOCK(0, 0b000, "f+0x1")
                     LOCK(1, 0a000, "one_read+0x20") HELD(2, "b/2") LOCK(0, 0a000, "g+0x1")
                         LOCK(1, 0b000, "two_write+0x30"),
                 "1>2 2>1", "Likely deadlock: a cycle of locks, with cat[1] in it.");
    expect_words(READER(1) HELD(2, "cat/1") LOCK(0, 0a000, "f+0x1") LOCK(1, 0a000, "one_read+0x20"), "1>1",
                 "Likely deadlock");
}

static void the_kernels_word_overrules_the_stacks(void **state) {
    (void)state;
    expect(OPENER(1) "INFO: task app:1 is blocked on a mutex likely owned by task other:9.\n" INSIDE(3), "9 1>9 | 3");
}

static void all_waiters_of_the_rtnl_have_one_holder(void **state) {
    (void)state;
    expect("@ip 1 " MUTEX "rtnetlink_rcv_msg" SYSCALL "\n"
           "INFO: task ip:1 is blocked on a mutex likely owned by task other:9.\n"
           "@kworker/0:1 2 " MUTEX "rtnl_lock linkwatch_event" WORKER,
           "9 1>9 2>9");
}

static void the_root_leads_a_crowd_that_it_is_not_linked_to(void **state) {
    (void)state;
    expect(OPENER(1) OPENER(2) "@dd 3 schedule io_schedule blk_mq_get_tag submit_bio" SYSCALL, "3 | 1 2");
    expect(OPENER(1) OPENER(2) "&ls 3 schedule rpc_wait_bit_killable[sunrpc] nfs_getattr[nfs]" SYSCALL, "3 | 1 2");
    /* A passing wait does not come before a stall that explains itself. */
    expect("&dd 3 schedule io_schedule blk_mq_get_tag submit_bio" SYSCALL "\n" POLLER, "20 | 3");
}

static void a_thread_that_carries_requests_leads_those_who_wait_for_them(void **state) {
    (void)state;
    expect(FSYNC JBD2("sda1-8 2") "@scsi_eh_0 3 " DONE "acme_abort scsi_error_handler kthread", "3 1>2 2");
    expect(
        FSYNC JBD2(
            "sda1-8 2") "@kworker/u8:0 3 schedule request_wait_answer[fuse] lo_write_simple loop_process_work" WORKER,
        "3 | 2 1>2");
}

static void reclaim_that_reenters_its_caller_leads(void **state) {
    (void)state;
#define EVICT MUTEX "zfs_zinactive[zfs] evict shrink_slab shrink_node "
    expect("@kswapd0 1 " EVICT "balance_pgdat kswapd kthread\n"
           "@ls 2 " MUTEX "zfs_zget[zfs] zpl_lookup[zfs]" SYSCALL "\n"
           "@cp 3 " EVICT "try_to_free_pages __alloc_pages zfs_mknode[zfs] zpl_create[zfs]" SYSCALL,
           "3 1>3 2>3");
}

static void a_holder_needs_no_id(void **state) {
    (void)state;
    expect_words(OPENER(1) INSIDE(0), "-1 1>-1", "a kernel mutex likely held by the task above");
    AUTO(free) char *json = explain(OPENER(1) INSIDE(0), true);
    assert_null(strstr(json, "-1"));
}

static void only_the_last_stack_of_a_task_can_hold_others_up(void **state) {
    (void)state;
    expect(OPENER(1) INSIDE(3) "@tool 3 " DONE "other_reset" SYSCALL, "3 | 3 | 1");
}

static void a_head_and_a_stack_of_one_task_are_joined(void **state) {
    (void)state;
    expect_words("@db 1\ncat /proc/1/stack\n[<0>] jbd2_log_wait_commit+0x1/0x9\n[<0>] ext4_sync_file+0x1/0x9\n", "1",
                 "db[1]  ≥2m 00s  waits for a journal commit");
    expect(FSYNC "@db 1", "1");
}

static void a_lustre_thread_that_sleeps_over_a_reply_is_blocked(void **state) {
    (void)state;
    expect_words("task:ptlrpcd_01_00 state:I stack:0 pid:7 ppid:2 flags:0x80004000\nCall Trace:\n"
                 " schedule+0x1/0x9\n cl_sync_io_wait+0x1/0x9 [obdclass]\n ptlrpc_check_set+0x1/0x9 [ptlrpc]\n"
                 " ptlrpcd+0x1/0x9 [ptlrpc]\n",
                 "7", "A task is waiting for a Lustre server.");
}

#define PAGE "schedule io_schedule folio_wait_bit_common "
#define NFS_FSYNC "@db 10 " PAGE "folio_wait_writeback __filemap_fdatawait_range nfs_file_fsync[nfs]" SYSCALL "\n"
#define TRUNCATER "@rm 10 " PAGE "truncate_inode_pages_range ext4_evict_inode" SYSCALL "\n"
#define PAGE_WRITER(tid) "@cp " #tid " " DISK "ext4_bread ext4_writepage" SYSCALL "\n"
#define ACME_WAITER "@tool 1 " MUTEX "acme_open" SYSCALL "\n"
#define ON_CPU(inner, outer) \
    "NMI backtrace for cpu 1\nCPU: 1 PID: 30 Comm: busy Not tainted 6.1.0 #1\nRIP: 0010:" inner "+0x10/0x90\n" \
    "Call Trace:\n " outer "+0x20/0x90\n ret_from_fork+0x1/0x9\n"
#define XFS_BUFFER(tid, callers) \
    "@cp " #tid " schedule __down down xfs_buf_lock xfs_buf_find xfs_buf_read_map " callers SYSCALL "\n"

static void writeback_follows_the_blocked_worker_that_would_end_it(void **state) {
    (void)state;
    expect_words(NFS_FSYNC "@kworker/u8:1 20 " MUTEX "xs_reset_transport[sunrpc] xs_tcp_setup_socket[sunrpc]" WORKER,
                 "20 10>20", "A task is stuck waiting for a lock inside NFS.");
    expect_words(NFS_FSYNC, "10", "An NFS server is not answering.");
    expect(NFS_FSYNC "@kworker/u8:1 20 " MUTEX "ceph_con_workfn[libceph]" WORKER, "20 | 10");
}

static void a_page_lock_leads_to_the_one_task_that_has_a_page_locked(void **state) {
    (void)state;
    expect(TRUNCATER PAGE_WRITER(20), "20 10>20");
    expect(TRUNCATER PAGE_WRITER(20) PAGE_WRITER(21), "20 10 21");
    expect(TRUNCATER "@cat 20 " DONE "xfs_buf_iowait xfs_vm_readpage" SYSCALL, "20 10");
    expect_words("@kworker/0:1 10 " PAGE "__lock_page cifs_writev_requeue[cifs]" WORKER "\n"
                 "@db 20 " PAGE "wait_on_page_writeback cifs_writepages[cifs] do_writepages" SYSCALL,
                 "10>20 20>10", "Likely deadlock");
}

static void a_task_in_a_dump_of_the_cpus_can_be_the_holder(void **state) {
    (void)state;
    expect_words(ACME_WAITER ON_CPU("acme_scan", "acme_open"), "30 1>30", "The likely root is busy[30] in acme_scan");
    expect_words(UNBIND ON_CPU("acme_poll", "process_one_work"), "30 10>30", "busy[30] in acme_poll");
    expect(ACME_WAITER ON_CPU("other_scan", "other_open"), "1");
    expect(ACME_WAITER ON_CPU("__handle_sysrq", "acme_open"), "1");
    expect("@ls 1 " RWSEM "path_openat" SYSCALL "\n" ON_CPU("d_lookup", "path_openat"), "1");
}

static void a_commit_that_waits_for_open_handles_blames_no_disk(void **state) {
    (void)state;
    expect_words("@jbd2/sda1-8 5 schedule jbd2_journal_commit_transaction kjournald2 kthread ret_from_fork", "5",
                 "A journal commit waits for a task that is changing the filesystem");
    expect("@jbd2/sda1-8 5 schedule jbd2_journal_commit_transaction kjournald2 kthread ret_from_fork\n"
           "@db 6 schedule ext4_fc_commit ext4_sync_file" SYSCALL,
           "6 5>6");
    expect("@jbd2/sda1-8 5 schedule jbd2_journal_commit_transaction kjournald2 kthread ret_from_fork\n"
           "@db 6 schedule jbd2_log_wait_commit ext4_fc_commit ext4_sync_file" SYSCALL,
           "5 6>5");
    expect_words("@jbd2/sda1-8 5 " DISK "jbd2_journal_commit_transaction kjournald2 kthread ret_from_fork", "5",
                 "check the device under the filesystem");
}

static void expect_doubt(const char *sketch, bool doubted) {
    AUTO(free) char *got = explain(sketch, false);
    if (!strstr(got, "so if that is healthy, suspect the kernel.") == doubted)
        fail_msg("the doubt is %s in\n%s", doubted ? "missing" : "out of place", got);
}

static void a_disk_or_server_that_no_task_awaits_is_doubted(void **state) {
    (void)state;
    expect(XFS_BUFFER(1, "xfs_read_agi xfs_dialloc") XFS_BUFFER(2, "xfs_read_agf xfs_ialloc_ag_alloc"), "2 1>2");
    expect_doubt(XFS_BUFFER(1, "xfs_read_agi xfs_dialloc") XFS_BUFFER(2, "xfs_read_agf xfs_ialloc_ag_alloc"), true);
    expect_doubt(XFS_BUFFER(1, "xfs_read_agi") "@cp 2 " DONE "xfs_buf_iowait xfs_read_agi" SYSCALL, false);
    expect_doubt("@md0_raid5 1 schedule raid5d md_thread kthread", true);
    expect_doubt("@md0_raid5 1 schedule md_super_wait md_update_sb raid5d md_thread kthread", false);
    expect_doubt("@kworker/0:1 1 " DONE "xprt_release_write[sunrpc] xprt_autoclose[sunrpc]" WORKER, true);
    expect_doubt("@ls 1 schedule rpc_wait_bit_killable nfs3_proc_getattr" SYSCALL, false);
    expect_doubt(NFS_FSYNC, false);
    expect_doubt(FSYNC, false);
}

static void a_server_in_this_kernel_is_not_taken_for_a_disk_or_a_peer(void **state) {
    (void)state;
    expect_words("@iscsi_trx 1 " DONE "__transport_wait_for_tasks[target_core_mod] kthread ret_from_fork\n"
                 "@kworker/7:3 2 " DONE "target_put_cmd_and_wait[target_core_mod] target_tmr_work" WORKER,
                 "2 1>2", "The SCSI target has commands that do not finish.");
    expect_words("@ls 1 schedule request_wait_answer fuse_lookup" SYSCALL "\n"
                 "@fs 2 schedule request_wait_answer fuse_lookup fuse_reverse_inval_entry fuse_dev_do_write" SYSCALL,
                 "2 1", "A FUSE server waits for its own reply.");
}

static void a_wait_for_an_event_leads_an_unlinked_wait_for_a_lock(void **state) {
    (void)state;
    expect("@init 1 " MUTEX "acme_stop kernel_restart" SYSCALL "\n@cat 2 schedule blk_queue_enter", "2 | 1");
}

static void a_report_that_lacks_lines_does_not_outdate_the_whole_one(void **state) {
    (void)state;
    expect(OPENER(1) INSIDE(3) "@tool 3 schedule schedule_timeout", "3 1>3");
}

static void the_handler_of_replies_does_not_wait_for_its_server(void **state) {
    (void)state;
    expect_words("@kworker/0:1 1 " PAGE "truncate_inode_pages_range evict ceph_con_workfn[libceph]" WORKER, "1",
                 "A task is stuck waiting for a lock inside Ceph.");
    expect_words("@rm 1 " PAGE "truncate_inode_pages_range ceph_evict_inode[ceph]" SYSCALL, "1",
                 "A Ceph cluster is not answering.");
}

static void a_raid_thread_behind_its_own_resync_is_a_deadlock(void **state) {
    (void)state;
    expect_words("@md0_resync 1 schedule raise_barrier raid10_sync_request md_do_sync md_thread kthread\n"
                 "@md0_raid10 2 schedule wait_barrier raid10_read_request raid10d md_thread kthread",
                 "1>2 2>1", "Likely deadlock");
    expect_words("@md0_resync 1 schedule raise_barrier raid10_sync_request md_do_sync md_thread kthread\n"
                 "@md0_raid10 2 schedule md_super_wait md_update_sb raid10d md_thread kthread",
                 "2 1>2", "its member disks");
}

static void an_alias_for_dtrace_counts_as_its_function(void **state) {
    (void)state;
    expect_words("@db 1 schedule __dta_wait_transaction_locked_2817 __dta___start_this_handle_2820" SYSCALL, "1",
                 "waits for a journal commit");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flush_leads_to_the_worker_in_its_code),
        cmocka_unit_test(a_flush_is_not_linked_to_a_stranger_or_to_one_of_two),
        cmocka_unit_test(the_list_of_workqueues_names_the_flushed_worker),
        cmocka_unit_test(work_on_a_cpu_waits_for_the_task_that_keeps_it),
        cmocka_unit_test(a_flush_under_the_lock_that_its_work_wants_is_a_deadlock),
        cmocka_unit_test(waiters_follow_the_one_task_that_is_past_the_lock),
        cmocka_unit_test(a_lock_with_no_single_holder_has_none),
        cmocka_unit_test(a_chain_that_ends_at_a_lock_has_no_root),
        cmocka_unit_test(waiters_follow_the_thread_that_commits),
        cmocka_unit_test(of_two_commit_threads_neither_is_chosen),
        cmocka_unit_test(a_thread_and_its_one_client_are_no_deadlock),
        cmocka_unit_test(lockdep_names_the_holder),
        cmocka_unit_test(lockdep_names_holders_that_have_no_stack),
        cmocka_unit_test(a_lock_that_nobody_lists_is_with_the_one_running_task),
        cmocka_unit_test(writers_follow_the_task_that_is_still_freezing),
        cmocka_unit_test(lockdep_shows_cycles),
        cmocka_unit_test(the_kernels_word_overrules_the_stacks),
        cmocka_unit_test(all_waiters_of_the_rtnl_have_one_holder),
        cmocka_unit_test(the_root_leads_a_crowd_that_it_is_not_linked_to),
        cmocka_unit_test(a_thread_that_carries_requests_leads_those_who_wait_for_them),
        cmocka_unit_test(reclaim_that_reenters_its_caller_leads),
        cmocka_unit_test(a_holder_needs_no_id),
        cmocka_unit_test(only_the_last_stack_of_a_task_can_hold_others_up),
        cmocka_unit_test(a_head_and_a_stack_of_one_task_are_joined),
        cmocka_unit_test(a_lustre_thread_that_sleeps_over_a_reply_is_blocked),
        cmocka_unit_test(writeback_follows_the_blocked_worker_that_would_end_it),
        cmocka_unit_test(a_page_lock_leads_to_the_one_task_that_has_a_page_locked),
        cmocka_unit_test(a_task_in_a_dump_of_the_cpus_can_be_the_holder),
        cmocka_unit_test(a_commit_that_waits_for_open_handles_blames_no_disk),
        cmocka_unit_test(a_disk_or_server_that_no_task_awaits_is_doubted),
        cmocka_unit_test(a_server_in_this_kernel_is_not_taken_for_a_disk_or_a_peer),
        cmocka_unit_test(a_wait_for_an_event_leads_an_unlinked_wait_for_a_lock),
        cmocka_unit_test(a_report_that_lacks_lines_does_not_outdate_the_whole_one),
        cmocka_unit_test(the_handler_of_replies_does_not_wait_for_its_server),
        cmocka_unit_test(a_raid_thread_behind_its_own_resync_is_a_deadlock),
        cmocka_unit_test(an_alias_for_dtrace_counts_as_its_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
