#include "probe/read_connection.h"

#include "base/word_list.h"
#include "host/sockets.h"
#include "probe/mount_resource.h"

#define NFS_PORT 2049
#define SMB_PORT 445

/* A port that rpcbind gave is not among the options. The kernel's NFS client calls from a reserved one. */
static bool belongs(const Socket *socket, const Mount *mount, unsigned long port) {
    if (port)
        return socket->remote_port == port;
    if (!startswith(mount->fstype, "nfs"))
        return socket->remote_port == SMB_PORT;
    return socket->remote_port == NFS_PORT ||
           (socket->local_port < IPPORT_RESERVED && socket->remote_port > socket->local_port);
}

void read_connection(int root_fd, const ReadingRequest *request, Reading *reading) {
    const Mount *mount = mount_of_request(root_fd, request);
    if (!mount || !name_in(mount->fstype, "nfs nfs4 cifs smb3"))
        return;
    AUTO(free) char *protocol = mount_option(mount, "proto");
    AUTO(free) char *port = mount_option(mount, "port");
    struct in6_addr address;
    reading->label = mount_option(mount, "addr");
    if (!reading->label || address_parse(reading->label, &address) < 0 || (protocol && !startswith(protocol, "tcp")))
        return;

    AUTO(sockets_done) Sockets sockets = {0};
    int r = sockets_add_tcp(&sockets, &address);
    if (r < 0) {
        missing_assign(&reading->missing, (Missing){MISSING_UNSUPPORTED, strerror(-r)});
        return;
    }
    uint64_t established = 0, retransmits = 0, queued = 0, transferred = 0, idle_ms = UINT32_MAX;
    FOREACH(socket, sockets.items, sockets.count) {
        if (!belongs(socket, mount, port ? strtoul(port, NULL, 10) : 0))
            continue;
        established += socket->is_established;
        retransmits = MAX(retransmits, socket->retransmits);
        idle_ms = MIN(idle_ms, socket->idle_ms);
        queued += socket->queued_bytes;
        transferred += socket->transferred_bytes;
    }
    reading_set(reading, MEASURE_ESTABLISHED, (double)established);
    reading_set(reading, MEASURE_RETRANSMITS, (double)retransmits);
    if (established > 0)
        reading_set(reading, MEASURE_IDLE_US, (double)idle_ms * MSEC);
    reading_set(reading, MEASURE_QUEUED_BYTES, (double)queued);
    reading_set(reading, MEASURE_TRANSFERRED_BYTES, (double)transferred);
}
