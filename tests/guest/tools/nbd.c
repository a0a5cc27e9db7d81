/* The least of a network block device, with no negotiation. An ADDRESS is a path, or an IPv4 address with port 10809.
 *
 *   nbd serve ADDRESS FILE        serves one client
 *   nbd connect ADDRESS DEVICE MIB */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <arpa/inet.h>
#include <endian.h>
#include <err.h>
#include <fcntl.h>
#include <linux/nbd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/un.h>
#include <unistd.h>

#define PORT 10809

typedef union Address {
    struct sockaddr any;
    struct sockaddr_in internet;
    struct sockaddr_un local;
} Address;

static Address parse_address(const char *text) {
    Address address = {.local.sun_family = AF_UNIX};
    if (*text == '/')
        snprintf(address.local.sun_path, sizeof(address.local.sun_path), "%s", text);
    else
        address.internet = (struct sockaddr_in){AF_INET, htons(PORT), {inet_addr(text)}, {0}};
    return address;
}

static int serve(Address address, const char *path) {
    static char data[32 << 20];
    int file = open(path, O_RDWR), listener = socket(address.any.sa_family, SOCK_STREAM, 0);
    if (file < 0 || bind(listener, &address.any, sizeof(address.local)) < 0 || listen(listener, 1) < 0)
        err(1, "cannot serve %s", path);
    int client = accept(listener, NULL, NULL);
    for (struct nbd_request request; recv(client, &request, sizeof(request), MSG_WAITALL) == sizeof(request);) {
        ssize_t length = ntohl(request.len);
        off_t offset = (off_t)be64toh(request.from);
        int reads = (ntohl(request.type) & 0xffff) == NBD_CMD_READ;
        if (reads ? pread(file, data, length, offset) != length
                  : recv(client, data, length, MSG_WAITALL) != length || pwrite(file, data, length, offset) != length)
            err(1, "%s", path);
        struct nbd_reply reply = {.magic = htonl(NBD_REPLY_MAGIC)};
        memcpy(reply.handle, request.handle, sizeof(reply.handle));
        send(client, &reply, sizeof(reply), reads ? MSG_MORE : 0);
        if (reads)
            send(client, data, length, 0);
    }
    return 0;
}

static int run_device(Address address, const char *path, unsigned long mib) {
    int device = open(path, O_RDWR), server = socket(address.any.sa_family, SOCK_STREAM, 0);
    while (connect(server, &address.any, sizeof(address.local)) < 0)
        usleep(100000);
    if (ioctl(device, NBD_SET_BLKSIZE, 512UL) < 0 || ioctl(device, NBD_SET_SIZE, mib << 20) < 0 ||
        ioctl(device, NBD_SET_SOCK, server) < 0 || ioctl(device, NBD_DO_IT) < 0)
        err(1, "%s", path);
    return 0;
}

int main(int argc, char **argv) {
    if (argc == 4 && strcmp(argv[1], "serve") == 0)
        return serve(parse_address(argv[2]), argv[3]);
    if (argc == 5 && strcmp(argv[1], "connect") == 0)
        return run_device(parse_address(argv[2]), argv[3], strtoul(argv[4], NULL, 10));
    errx(2, "usage: nbd serve ADDRESS FILE | connect ADDRESS DEVICE MIB");
}
