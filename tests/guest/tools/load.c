/* Ordinary work, for ever.
 *
 *   load commit FILE    appends and calls fsync, as a database does; makes FILE.ready after the first time
 *   load read FILE      opens and reads it
 *   load touch MIB      writes to the pages of that much memory, out of order
 *   load poll           keeps the polling thread of an io_uring awake */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <err.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAUSE_US 200000
#define PAGE_BYTES 4096

static char block[2 * PAGE_BYTES];

static int commit(const char *path) {
    char ready[256];
    snprintf(ready, sizeof(ready), "%s.ready", path);
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    for (int round = 0; write(fd, block, sizeof(block)) > 0 && fsync(fd) == 0; round++, usleep(PAUSE_US))
        if (round == 0)
            close(creat(ready, 0600));
    err(1, "%s", path);
}

static int read_again(const char *path) {
    for (int fd; (fd = open(path, O_RDONLY)) >= 0 && read(fd, block, sizeof(block)) >= 0; usleep(PAUSE_US)) {
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
        close(fd);
    }
    err(1, "%s", path);
}

static int touch(size_t bytes) {
    volatile char *memory = malloc(bytes);
    if (!memory)
        err(1, "malloc");
    for (size_t at = 0;; at = (at * 5 + 1) % (bytes / PAGE_BYTES))
        memory[at * PAGE_BYTES] = 1;
}

static int keep_polling(void) {
    struct io_uring_params parameters = {.flags = IORING_SETUP_SQPOLL, .sq_thread_idle = 3600 * 1000};
    long ring = syscall(SYS_io_uring_setup, 8, &parameters);
    while (ring >= 0 && syscall(SYS_io_uring_enter, ring, 0, 0, IORING_ENTER_SQ_WAKEUP, NULL, 0) >= 0)
        usleep(PAUSE_US);
    err(1, "io_uring");
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "commit") == 0)
        return commit(argv[2]);
    if (argc == 3 && strcmp(argv[1], "read") == 0)
        return read_again(argv[2]);
    if (argc == 3 && strcmp(argv[1], "touch") == 0)
        return touch(strtoul(argv[2], NULL, 10) << 20);
    if (argc == 2 && strcmp(argv[1], "poll") == 0)
        return keep_polling();
    errx(2, "usage: load commit FILE | read FILE | touch MIB | poll");
}
