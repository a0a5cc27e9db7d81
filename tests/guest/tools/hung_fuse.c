/* A FUSE server with one file, "file". It takes a read of it and does not answer while $HUNG_WHILE exists.
 * Before each answer it opens $HUNG_ON. */
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fuse3/fuse.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int get_attributes(const char *path, struct stat *st, struct fuse_file_info *file) {
    (void)file;
    if (strcmp(path, "/") == 0)
        *st = (struct stat){.st_mode = S_IFDIR | 0755, .st_nlink = 2};
    else if (strcmp(path, "/file") == 0)
        *st = (struct stat){.st_mode = S_IFREG | 0444, .st_nlink = 1};
    else
        return -ENOENT;
    return 0;
}

static int open_file(const char *path, struct fuse_file_info *file) {
    (void)path;
    file->direct_io = 1;
    return 0;
}

static int read_file(const char *path, char *buffer, size_t size, off_t offset, struct fuse_file_info *file) {
    (void)path, (void)buffer, (void)size, (void)offset, (void)file;
    const char *flag = getenv("HUNG_WHILE");
    while (flag && access(flag, F_OK) == 0)
        usleep(200000);
    const char *other = getenv("HUNG_ON");
    if (other)
        close(open(other, O_RDONLY));
    return 0;
}

int main(int argc, char **argv) {
    static const struct fuse_operations operations = {.getattr = get_attributes, .open = open_file, .read = read_file};
    return fuse_main(argc, argv, &operations, NULL);
}
