#include "store/disk/folder.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>

#include "base/file.h"

#define FILE_MODE 0640

static bool is_being_killed(pid_t pid) {
    static const char field[] = "\nShdPnd:";
    AUTO(free) char *path = xasprintf("/proc/%d/status", pid);
    AUTO(buffer_done) Buffer status = {0};
    if (read_file_at(AT_FDCWD, path, 16384, &status) < 0)
        return kill(pid, 0) < 0 && errno == ESRCH;
    const char *pending = strstr(buffer_string(&status), field);
    return pending && (strtoull(pending + strlen(field), NULL, 16) >> (SIGKILL - 1) & 1);
}

/* flock() excludes. A record lock beside it excludes nobody, but names its holder to whoever asks. */
int folder_lock(DIR *folder) {
    int fd = dirfd(folder);
    if (flock(fd, LOCK_EX | LOCK_NB) == 0) {
        fcntl(fd, F_SETLK, &(struct flock){.l_type = F_RDLCK});
        return 0;
    }
    /* A filesystem with no locks still takes logs. */
    if (errno != EWOULDBLOCK)
        return 0;

    struct flock holder = {.l_type = F_WRLCK};
    if (fcntl(fd, F_GETLK, &holder) < 0)
        return -EBUSY;
    /* An exiting process loses the record lock first. One in another PID namespace has no number here. */
    return holder.l_type == F_UNLCK || (holder.l_pid > 0 && is_being_killed(holder.l_pid)) ? -EINPROGRESS : -EBUSY;
}

bool file_is_at(const struct stat *info, int dir_fd, const char *name, int flags) {
    struct stat found;
    return fstatat(dir_fd, name, &found, flags) == 0 && found.st_dev == info->st_dev && found.st_ino == info->st_ino;
}

void file_set_access(int fd, gid_t group) {
    (void)!fchown(fd, geteuid(), group);
    fchmod(fd, FILE_MODE);
}

int folder_create_file(int dir_fd, const char *name, gid_t group) {
    int fd = openat(dir_fd, name, O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
    if (fd < 0)
        return -errno;
    file_set_access(fd, group);
    return fd;
}

int folder_open_file(int dir_fd, const char *name, int flags, struct stat *ret_info) {
    AUTO(close) int fd = openat(dir_fd, name, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, ret_info) < 0)
        return -errno;
    return S_ISREG(ret_info->st_mode) ? TAKE_FD(fd) : -EMEDIUMTYPE;
}
