/* Which lock a function takes. The lock functions are inlined or hidden, so most locks are known only by their taker,
 * and only while that is the site: with a callee on the stack it is past the lock, and probably holds it. */
#include "diagnose/rules.h"

#define FREEZER_WAITS_FOR "writers to finish, so that it can freeze the filesystem"
#define FREEZER_ADVICE \
    .plural = "writers to finish, so that they can freeze the filesystem", \
    .headline = "A filesystem is being frozen, and a write that began before that has not finished", \
    .next = "find the task that is still writing to it, and what that waits for. It cannot be thawed before then"

/* clang-format off */
static const Rule RULES[] = {
    /* A frozen filesystem. sb_start_write() is inlined since 5.11, and is the only per-CPU lock that these take. No
     * stack hides the wait for such a lock, so without it they wait for another. */
    {CAUSE_FS_FROZEN, NULL,
     "sb_start_write* sb_start_pagefault sb_start_intwrite file_start_write kiocb_start_write vfs_check_frozen",
     .killable = KILLABLE_NO},
    {CAUSE_FS_FROZEN, NULL, "mnt_want_write* ovl_start_write", .site = VIA_HIDDEN | VIA_PERCPU_RWSEM,
     .killable = KILLABLE_NO},
    {CAUSE_FS_FROZEN, NULL,
     "vfs_write vfs_writev vfs_iter_write vfs_iocb_iter_write do_writev do_pwritev do_iter_write kernel_write "
     "aio_write io_write vfs_fallocate do_splice do_splice_direct do_sendfile sys_ftruncate do_ftruncate "
     "direct_splice_actor vfs_copy_file_range generic_copy_file_range vfs_clone_file_range backing_file_* "
     "*_page_mkwrite *_evict_inode *_write_iter start_transaction ext4_journal_start_sb write_mmp_block kmmpd "
     "touch_atime do_coredump vfs_coredump quotactl_block sys_quotactl lo_* loop_* nfsd_* nfs_local_* xfs_* btrfs_* "
     "f2fs_* ovl_*",
     .site = VIA_PERCPU_RWSEM},
    {CAUSE_FS_FROZEN, FREEZER_WAITS_FOR, "sb_wait_write", FREEZER_ADVICE, .flags = DECIDES},
    {CAUSE_FS_FROZEN, FREEZER_WAITS_FOR, "freeze_super", .site = VIA_PERCPU_RWSEM, FREEZER_ADVICE,
     .flags = DECIDES},

    /* Three files have an m_start(). Only /proc/PID/maps is read through seq_read() and no proc_reg_read(). */
    {CAUSE_KERNEL_LOCK, "the lock on the list of modules", "m_start", .under = "proc_reg_read*", .site = MAYBE_MUTEX},
    {CAUSE_MMAP_LOCK, "the memory map lock of another process", "m_start", .under = "seq_read", .site = MAYBE_RWSEM},
    {CAUSE_KERNEL_LOCK, "the lock on the mount table", "m_start", .under = "seq_read_iter", .site = MAYBE_RWSEM},

    /* mmap_lock, called mmap_sem before 5.8. */
    {CAUSE_MMAP_LOCK, NULL,
     "mmap_read_lock* mmap_write_lock* lock_mm_and_find_vma get_mmap_lock_carefully vma_start_write vma_enter_locked"},
    {CAUSE_MMAP_LOCK, "the memory map lock of another process",
     "access_remote_vm access_process_vm proc_pid_cmdline* get_mm_cmdline get_cmdline environ_read m_start "
     "show_smaps_rollup pagemap_read clear_refs_write proc_map_files_* map_files_* process_vm_rw* get_mm_exe_file "
     "ksm_scan_thread scan_get_next_rmap_item khugepaged khugepaged_do_scan khugepaged_scan_* collapse_huge_page "
     "hpage_collapse_* query_vma_setup",
     .site = MAYBE_RWSEM},
    {CAUSE_MMAP_LOCK, NULL,
     "do_page_fault do_user_addr_fault exc_page_fault page_fault do_translation_fault do_exception vm_mmap_pgoff "
     "sys_mmap* vm_munmap sys_munmap do_mprotect_pkey sys_mprotect sys_brk vm_brk* sys_mremap do_mremap do_madvise "
     "madvise_lock sys_madvise do_mlock sys_mlock* sys_munlock* sys_msync sys_mincore mm_populate dup_mmap dup_mm "
     "exit_mmap acct_collect do_mbind sys_mbind do_get_mempolicy do_migrate_pages do_pages_* sys_move_pages do_shmat "
     "sys_shmdt get_user_pages* gup_longterm_locked internal_get_user_pages_fast gup_fast_fallback pin_user_pages* "
     "fixup_user_fault task_numa_work khugepaged_exit ksm_exit mpol_rebind_mm mmu_notifier_register setup_arg_pages "
     "exec_mmap userfaultfd_release* userfaultfd_register prctl_set_vma prctl_set_mm*",
     .site = MAYBE_RWSEM},
    /* Since 6.4 a fault holds the lock of its own mapping, and these wait for it in an inlined vma_start_write().
     * Some take the lock on a file's or a page's list of mappings too. */
    {CAUSE_MMAP_LOCK, "a lock on a memory mapping",
     "mprotect_fixup mlock_fixup madvise_update_vma madvise_vma_behavior split_vma vma_expand vma_shrink vma_merge* "
     "vma_modify* move_vma vms_gather_munmap_vmas do_vmi_align_munmap mmap_region do_brk_flags mbind_range",
     .site = MAYBE_RWSEM},
    {CAUSE_MMAP_LOCK, NULL, "do_exit exit_mm copy_process do_coredump coredump_wait begin_new_exec flush_old_exec",
     .site = VIA_RWSEM},
    /* A core dump kills the other threads, so one that exits of its own accord does not wait for one. */
    {CAUSE_MMAP_LOCK, NULL, "do_exit exit_mm", .under = "sys_exit sys_exit_group", .site = VIA_HIDDEN},
    /* The wait for a dump left exit_mm() in 5.16, and older builds inline that function. */
    {CAUSE_MMAP_LOCK, NULL, "exit_mm", .under = "get_signal", .site = VIA_HIDDEN},

    /* An inode's i_rwsem, called i_mutex before 4.7. */
    {CAUSE_INODE_LOCK, "a directory lock",
     "filename_create kern_path_create user_path_create start_dirop start_creating* start_removing* start_renaming* "
     "lookup_slow walk_component do_lookup real_lookup path_openat open_last_lookups do_last lookup_last "
     "link_path_walk path_lookupat mountpoint_last path_mountpoint do_unlinkat filename_unlinkat do_rmdir "
     "filename_rmdir vfs_rmdir do_renameat2 sys_renameat* iterate_dir wrap_directory_iterator vfs_readdir "
     "lookup_open lookup_create lookup_one_unlocked lookup_one_len_unlocked lock_mount do_lock_mount "
     "fuse_reverse_inval_entry fh_lock* nfsd_lookup_dentry nfsd_create* nfsd_unlink nfsd4_create_file do_nfsd_create "
     "ovl_lock_rename_workdir simple_recursive_removal",
     .site = MAYBE_LOCK},
    {CAUSE_INODE_LOCK, "a directory lock", "lock_rename* lock_two_directories"},
    {CAUSE_INODE_LOCK, "another task's lookup of the same name", "d_alloc_parallel d_wait_lookup"},
    {CAUSE_INODE_LOCK, NULL,
     "inode_lock* lock_two_nondirectories lock_two_inodes xfs_ilock* xfs_rw_ilock xfs_lock_inodes "
     "xfs_lock_two_inodes btrfs_inode_lock nfs_start_io_* ceph_start_io_* netfs_start_io_* filemap_invalidate_lock*",
     .site = MAYBE_LOCK},
    {CAUSE_INODE_LOCK, NULL,
     "vfs_unlink vfs_link vfs_rename do_truncate chmod_common chown_common vfs_utimes utimes_common vfs_setxattr "
     "vfs_removexattr vfs_fileattr_set generic_file_write_iter generic_file_aio_write generic_file_llseek "
     "generic_file_fsync default_llseek ext4_*write_iter ext4_file_write ext4_file_dio_write ext4_dio_read_iter "
     "ext4_file_read_iter ext4_llseek ext4_fallocate ext4_punch_hole ext4_direct_IO ext4_filemap_fault "
     "xfs_file_*_write xfs_file_*_read xfs_file_write_checks btrfs_*write_iter btrfs_file_aio_write "
     "btrfs_buffered_write btrfs_direct_write btrfs_fallocate btrfs_file_llseek f2fs_file_write_iter "
     "fuse_file_write_iter fuse_cache_write_iter fuse_direct_write_iter fuse_file_aio_write ovl_write_iter "
     "shmem_file_write_iter shmem_fallocate nfsd_setattr process_measurement",
     .site = MAYBE_LOCK},
    /* A fault takes the lock that keeps truncation away from the file's pages. */
    {CAUSE_INODE_LOCK, NULL,
     "ext4_page_mkwrite xfs_filemap_fault xfs_write_fault xfs_filemap_page_mkwrite btrfs_page_mkwrite",
     .site = MAYBE_RWSEM},
    /* xfs_ilock() ends in a jump to the lock function, and so leaves no frame. */
    {CAUSE_INODE_LOCK, NULL,
     "xfs_file_* xfs_vn_* xfs_reflink_* xfs_map_blocks xfs_*_iomap_* xfs_iomap_write_* xfs_setattr_* xfs_dir_open "
     "xfs_readdir xfs_dir_lookup xfs_attr_get xfs_free_eofblocks xfs_trans_alloc_i* btrfs_sync_file "
     "btrfs_remap_file_range btrfs_mksubvol ovl_create_* ovl_remove_* ovl_do_remove ovl_setattr ovl_copy_up_workdir "
     "xfs_fsync_flush_log ovl_copy_up_one ovl_dir_llseek blkdev_fallocate",
     .site = MAYBE_RWSEM},
    {CAUSE_INODE_LOCK, NULL,
     "ext4_sync_file fuse_flush fuse_fsync* fuse_file_fallocate ocfs2_file_*write* blkdev_*_iter",
     .site = VIA_RWSEM | VIA_MUTEX},

    /* The lock around network configuration. */
    {CAUSE_RTNL_LOCK, NULL, "rtnl_lock* rtnl_net_lock* rtnl_nets_lock rtnl_net_dev_lock rtnl_acquire_if_cleanup_net "
     "sysfs_rtnl_lock"},
    {CAUSE_RTNL_LOCK, NULL, "netlink_dump netlink_dump_start", .under = "rtnetlink_rcv*", .site = MAYBE_MUTEX},
    {CAUSE_RTNL_LOCK, NULL,
     "rtnetlink_rcv* rtnl_newlink rtnl_dellink rtnl_setlink rtnl_dumpit dev_ioctl devinet_ioctl dev_ethtool "
     "dev_ifconf ethnl_* linkwatch_event addrconf_dad_work addrconf_verify_work register_netdev unregister_netdev "
     "ipv6_route_ioctl default_device_exit* ip_tunnel_init_net "
     "ip_tunnel_delete_net* ip6_tnl_exit* sit_exit* tun_chr_close tun_chr_ioctl do_ip_setsockopt do_ipv6_setsockopt "
     "ip_mc_drop_socket ipv6_sock_mc_close ipv6_sock_ac_close wext_handle_ioctl wext_ioctl_dispatch nl80211_pre_doit "
     "reg_check_chans_work reg_todo crda_timeout_work switchdev_deferred_process_work check_lifetime ip_rt_ioctl "
     "inet6_rtm_newaddr inet_rtm_newaddr br_ioctl_stub cfg80211_pernet_exit nl80211_dump_wiphy "
     "nl80211_dump_interface nl80211_prepare_wdev_dump wiphy_register ieee80211_register_hw ieee80211_unregister_hw "
     "ieee80211_restart_work regulatory_* fib_net_exit* ip_fib_net_exit ipmr_rules_exit "
     "ip6mr_rules_exit ip6mr_sk_done *_exit_batch_net vxlan_exit_* wg_netns_pre_exit ops_undo_list "
     "netdev_notify_peers netdev_store addrconf_sysctl_* addrconf_add_ifaddr packet_mc_* ppp_release "
     "tc_action_net_exit tc_new_tfilter",
     .site = MAYBE_MUTEX},
    {CAUSE_RTNL_LOCK, NULL, "netdev_run_todo netdev_wait_allrefs* *register_netdevice_notifier*", .site = VIA_MUTEX},

    /* Other locks whose taker is known. */
    {CAUSE_KERNEL_LOCK, "the position lock of a shared open file", "fdget_pos", .site = MAYBE_MUTEX},
    {CAUSE_KERNEL_LOCK, "a filesystem's mount lock",
     "iterate_supers super_lock* grab_super* deactivate_super get_super user_get_super get_active_super sget* "
     "do_remount do_umount sys_syncfs freeze_super thaw_super* sys_quotactl quotactl_block",
     .site = MAYBE_LOCK},
    {CAUSE_KERNEL_LOCK, "the lock on the mount table",
     "namespace_lock copy_mnt_ns drop_collected_mounts put_mnt_ns path_umount", .site = MAYBE_RWSEM},
    {CAUSE_KERNEL_LOCK, "the lock that a process holds during exec",
     "mm_access lock_trace do_task_stat do_io_accounting proc_pid_wchan prepare_bprm_creds", .site = MAYBE_LOCK},
    {CAUSE_KERNEL_LOCK, "a cgroup lock",
     "cgroup_kn_lock_live cgroup_lock proc_cgroup_show proc_cpuset_show cgroup_can_fork cgroup_css_set_fork "
     "cgroup_threadgroup_change_begin cgroup_procs_write_start cgroup_attach_lock exit_signals css_killed_work_fn "
     "css_release_work_fn cgroup_bpf_* cgroup1_* cpuset_* cgroup_transfer_tasks cgroup_mount cgroup_attach_task_all",
     .site = MAYBE_LOCK | VIA_PERCPU_RWSEM},
    {CAUSE_KERNEL_LOCK, "the lock for listing sockets", "sock_diag_rcv", .site = MAYBE_MUTEX},
    {CAUSE_KERNEL_LOCK, "the lock for opening and closing a block device",
     "blkdev_get* blkdev_put bdev_open* bdev_release bd_prepare_to_claim sync_bdevs iterate_bdevs lo_open lo_release",
     .site = MAYBE_MUTEX},
    {CAUSE_KERNEL_LOCK, NULL,
     "copy_net_ns cleanup_net register_pernet_* unregister_pernet_* cpus_read_lock get_online_cpus "
     "cpu_maps_update_begin clk_prepare_lock kernfs_dop_revalidate kernfs_iop_* kernfs_fop_readdir pipe_lock "
     "pipe_release genl_lock* genl_rcv* nfnl_lock nfnetlink_rcv* xt_find_table_lock tty_lock* tty_open* console_lock "
     "lock_device_hotplug* device_lock device_driver_lock rmap_walk* *_lock_anon_vma_read anon_vma_* "
     "unlink_anon_vmas unlink_file_vma* vma_link* vma_prepare vma_adjust pcpu_alloc perf_event_ctx_lock* "
     "perf_trace_init ovl_copy_up_start *register_shrinker* prealloc_shrinker* *_memcg_shrinker shrinker_alloc "
     "shrinker_free alloc_shrinker_info kernfs_add_one kernfs_find_and_get_ns kernfs_activate cpu_up cpu_down* "
     "cpus_write_lock cpu_hotplug_* device_shutdown driver_attach device_attach online_show uevent_show blk_trace_* "
     "rfkill_* wiphy_lock nfsd_nl_* nfsd_shutdown_threads page_cache_ra_unbounded page_cache_ra_order "
     "eventpoll_release_file ep_free ep_clear_and_put do_epoll_ctl misc_open seq_read seq_read_iter "
     "kmem_cache_create* kmem_cache_destroy slab_start lock_system_sleep nf_tables_valid_genid nf_tables_*_net "
     "load_module ext4_map_blocks ext4_da_get_block_prep ext4_orphan_* btrfs_delete_unused_bgs "
     "btrfs_relocate_block_group nfsd_pool_stats_* write_versions write_threads write_ports ext4_writepages "
     "ext4_do_writepages hugetlb_fault br_ioctl_call ip_ra_control reg_process_* kernfs_remove_by_name_ns "
     "io_sq_thread_park *register_netdevice_notifier* i2c_transfer i2c_smbus_xfer perf_trace_destroy",
     .site = MAYBE_LOCK | VIA_PERCPU_RWSEM, .yields = LAYERS | RECLAIM},
    {CAUSE_KERNEL_LOCK, "a pipe's lock", "pipe_read pipe_write anon_pipe_*", .site = VIA_HIDDEN, .flags = ONLY_IN_D},
    /* pipe_lock() ends in a jump to the lock function, and so leaves no frame. */
    {CAUSE_KERNEL_LOCK, "a pipe's lock",
     "do_splice splice_file_to_pipe splice_pipe_to_pipe iter_file_splice_write splice_from_pipe splice_to_socket "
     "do_tee",
     .site = MAYBE_MUTEX},
    {CAUSE_KERNEL_LOCK, "a socket's lock", "lock_sock*", .yields = LAYERS},
    {CAUSE_KERNEL_LOCK, "a terminal's lock", "ldsem_down_* tty_ldisc_lock* tty_ldisc_ref_wait"},

    /* The private locks of subsystems. None of these functions sleeps for anything else. */
    {CAUSE_NFS, NULL,
     "nfs_scan_commit nfs_request_add_commit_list nfs_clear_request_commit nfs_direct_write_scan_commit_list "
     "pnfs_layout_mark_request_commit nfs_rmdir nfs_delegation_claim_* nfs4_reclaim_locks nfs4_proc_unlck "
     "nfs4_proc_setlk nfs_callback_up nfs_callback_down nfs_idmap_request_key rpcb_create_local rpc_get_sb_net "
     "xs_reset_transport xs_stream_data_receive* xs_udp_data_receive*",
     .site = MAYBE_LOCK},
    {CAUSE_NFS, NULL, "nfs_page_group_lock nfs_page_set_headlock", .site = NO_LOCK},
    {CAUSE_CIFS, NULL,
     "cifs_get_smb_ses cifs_mount_lock cifs_reopen_file cifs_relock_file cifs_has_mand_locks cifs_find_lock_conflict "
     "cifs_strict_readv cifs_writev cifs_invalidate_cached_dir dfs_cache_*",
     .site = MAYBE_LOCK},
    {CAUSE_CIFS, NULL, "cifs_down_write", .flags = POLLS},
    {CAUSE_CEPH, NULL,
     "ceph_con_* ceph_msg_revoke* ceph_auth_* ceph_handle_caps ceph_handle_snap ceph_check_caps ceph_flush_snaps "
     "ceph_reserve_caps ceph_send_cap_releases ceph_cap_release_work ceph_do_pending_vmtruncate "
     "ceph_do_invalidate_pages ceph_fill_* ceph_quota_* ceph_mdsc_submit_request ceph_mdsc_handle_* "
     "ceph_mdsc_iterate_sessions ceph_mdsc_force_umount ceph_osdc_start_request ceph_osdc_cancel_request "
     "ceph_osdc_handle_map ceph_osdc_maybe_request_map ceph_monc_handle_map rbd_img_handle_request "
     "rbd_obj_handle_request rbd_queue_workfn rbd_dev_refresh rbd_acquire_lock rbd_reregister_watch rbd_watch_errcb",
     .site = MAYBE_LOCK},
    {CAUSE_CEPH, NULL,
     "mds_dispatch osd_dispatch mon_dispatch handle_reply handle_session handle_lease handle_cap_export "
     "handle_timeout send_mds_reconnect check_new_map delayed_work try_get_cap_refs check_quota_exceeded "
     "get_quota_realm submit_request get_reply osd_fault mon_fault",
     .under = "ceph_* rbd_* [ceph] [libceph]", .site = MAYBE_LOCK},
    {CAUSE_FUSE, NULL, "fuse_lock_inode fuse_mount_remove fuse_conn_destroy fuse_notify_inval_*", .site = MAYBE_LOCK},
    {CAUSE_ZFS, NULL,
     "zfs_rangelock_enter* rangelock_enter* zfs_range_lock* zfs_dirent_lock rrw_enter* rrm_enter* spa_config_enter* "
     "spa_namespace_* zrl_add*",
     .site = NO_LOCK},
    {CAUSE_MD_RAID, NULL, "mddev_lock* md_open md_alloc md_attr_* rdev_attr_* md_seq_show", .site = MAYBE_MUTEX},
    {CAUSE_DEVICE_MAPPER, NULL,
     "dm_bufio_lock dm_bufio_shrink_* dm_bufio_client_create dm_pool_* dm_thin_find_* dm_thin_get_* "
     "dm_thin_insert_block dm_thin_remove_* dm_thin_changed_this_transaction dm_cache_get_* dm_cache_commit "
     "dm_swap_table dm_table_set_restrictions dm_internal_suspend* dm_lock_md_type dm_get_table_device "
     "dm_put_table_device dm_hash_* dm_table_event dm_copy_name_and_uuid dmz_lock_*",
     .site = MAYBE_LOCK},
    {CAUSE_DEVICE_MAPPER, NULL,
     "find_device list_devices dev_remove do_resume table_load table_clear snapshot_map snapshot_status "
     "pending_complete do_origin origin_write crypt_alloc_buffer",
     .under = "dm_* kcryptd_* [dm_*]", .site = MAYBE_LOCK},
};

/* clang-format on */

const RuleTable LOCK_RULES = {RULES, ELEMENTS(RULES), WAIT_LOCK};
