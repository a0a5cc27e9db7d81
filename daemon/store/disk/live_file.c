#include "store/disk/live_file.h"

#include <fcntl.h>

#include "base/file.h"

LogNameText live_file_name(LogKind kind) {
    return log_name_format(&(LogName){.kind = kind});
}

static int set_aside(int dir_fd, const char *name) {
    for (unsigned number = 1;; number++) {
        AUTO(free) char *saved = xasprintf("%s.saved-%u", name, number);
        struct stat info;
        if (fstatat(dir_fd, saved, &info, AT_SYMLINK_NOFOLLOW) < 0)
            return renameat(dir_fd, name, dir_fd, saved) < 0 ? -errno : 0;
    }
}

/* A second link could be someone's backup, or lead to a file that is no log at all. */
static bool is_lone_file(const struct stat *info) {
    return S_ISREG(info->st_mode) && info->st_nlink == 1;
}

/* Returns a descriptor, -ENOENT, -EMEDIUMTYPE for something foreign, or another negative errno. */
static int open_existing(LogKind kind, int dir_fd, const char *name, bool distrust) {
    struct stat info;
    if (fstatat(dir_fd, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    if (!is_lone_file(&info) || (distrust && info.st_size > 0))
        return -EMEDIUMTYPE;
    AUTO(close) int fd = folder_open_file(dir_fd, name, O_RDWR | O_APPEND, &info);
    if (fd < 0)
        return fd;
    /* The name may have been given to another file since the check above. */
    if (!is_lone_file(&info))
        return -EMEDIUMTYPE;
    if (kind == LOG_TEXT)
        return TAKE_FD(fd);
    int r = log_tail_holds_records(fd);
    if (r < 0)
        return r;
    return r > 0 ? TAKE_FD(fd) : -EMEDIUMTYPE;
}

static int repair(LiveFile *file) {
    struct stat info;
    if (fstat(file->fd, &info) < 0)
        return -errno;
    file->bytes = info.st_size;
    int r = log_tail_trim(file->fd, &file->bytes);
    if (r == 0 && file->kind != LOG_TEXT)
        r = log_tail_first_mark(file->fd, &file->first);
    if (r == 0 && file->kind != LOG_TEXT)
        r = log_tail_last_mark(file->fd, file->bytes, &file->last);
    return r;
}

int live_file_open(LiveFile *file, int dir_fd, gid_t group, bool distrust) {
    LogNameText name = live_file_name(file->kind);
    int fd = open_existing(file->kind, dir_fd, name.text, distrust), r;
    bool foreign = fd == -EMEDIUMTYPE;
    if (foreign && (r = set_aside(dir_fd, name.text)) < 0)
        return r;
    if (foreign || fd == -ENOENT)
        fd = folder_create_file(dir_fd, name.text, group);
    else if (fd >= 0)
        file_set_access(fd, group);
    if (fd < 0)
        return fd;

    /* The lock tells readers that the file is still being written. */
    fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
    *file = (LiveFile){.kind = file->kind, .fd = fd};
    r = repair(file);
    /* What an earlier writer left may never have reached the disk. */
    file->unsynced = file->bytes > 0;
    return r < 0 ? r : foreign;
}

FileFate live_file_fate(const LiveFile *file, int dir_fd) {
    struct stat info;
    if (fstat(file->fd, &info) < 0 || info.st_nlink == 0 || (uint64_t)info.st_size < file->bytes)
        return FATE_DESTROYED;
    return file_is_at(&info, dir_fd, live_file_name(file->kind).text, AT_SYMLINK_NOFOLLOW) ? FATE_IN_PLACE : FATE_MOVED;
}

int live_file_append(LiveFile *file, const char *data, size_t size) {
    file->bytes += size;
    file->unsynced |= size > 0;
    return write_all(file->fd, data, size);
}

int live_file_sync(LiveFile *file) {
    if (!TAKE_VALUE(file->unsynced, false))
        return 0;
    /* EINVAL means that the filesystem cannot sync at all, which is no reason to stop writing. */
    if (fdatasync(file->fd) < 0 && errno != EINVAL)
        return -errno;
    return 0;
}

void live_file_cut(LiveFile *file, uint64_t bytes) {
    if (file->bytes > bytes)
        (void)!ftruncate(file->fd, (off_t)bytes);
    file->bytes = bytes;
}
