/* The kernel names the process that connected the device, and not its socket. That process may still have the socket
 * open. If it has ended, the socket is one that no process has. */
#include "probe/read_nbd.h"

#include "host/host_files.h"
#include "host/sockets.h"
#include "probe/server_choice.h"

#define MAX_DESCRIPTORS 4096
#define NBD_PORT 10809

typedef struct SocketOwners {
    Sockets sockets;           /* sorted by inode */
    const ProcStatus **owners; /* one for each, or NULL */
    const ProcStatus *process; /* the one being looked at */
    pid_t client;
    bool *is_clients;
} SocketOwners;

static int by_inode(const void *a, const void *b) {
    const Socket *x = a, *y = b;
    return (x->inode > y->inode) - (x->inode < y->inode);
}

/* The client's standard streams may be sockets to the journal. */
static bool note_owner(const char *fd, const char *target, void *userdata) {
    SocketOwners *search = userdata;
    const char *inode = startswith(target, "socket:[");
    const Socket *socket = inode ? bsearch(&(Socket){.inode = strtoull(inode, NULL, 10)}, search->sockets.items,
                                           search->sockets.count, sizeof(Socket), by_inode)
                                 : NULL;
    if (!socket)
        return false;
    size_t position = socket - search->sockets.items;
    search->owners[position] = search->owners[position] ?: search->process;
    search->is_clients[position] |= search->process->pid == search->client && strtol(fd, NULL, 10) > STDERR_FILENO;
    return false;
}

/* Those of NFS, SMB, iSCSI, NVMe and Ceph belong to the kernel too. */
static bool may_be_orphaned_nbd(const Socket *socket) {
    static const uint16_t ports[] = {111, 445, 2049, 3260, 3300, 4420, 6789};
    FOREACH(port, ports, ELEMENTS(ports))
        if (socket->local_port == *port || socket->remote_port == *port)
            return false;
    return socket->inode != 0 && socket->is_established;
}

static void add_process(Processes *processes, const ProcStatus *status) {
    FOREACH(known, processes->items, processes->count)
        if (known->pid == status->pid)
            return;
    *ARRAY_PUSH(processes->items, processes->count) = *status;
}

static void choose_server(const SocketOwners *search, Reading *reading) {
    const Sockets *sockets = &search->sockets;
    bool has_client = memchr(search->is_clients, true, sockets->count);
    AUTO(processes_done) Processes local = {0};
    AUTO(strings_done) Strings remote = {0};
    for (size_t i = 0; i < sockets->count; i++) {
        const Socket *socket = &sockets->items[i];
        if (has_client ? !search->is_clients[i] : search->owners[i] || !may_be_orphaned_nbd(socket))
            continue;
        const Socket *peer = sockets_find_peer(sockets, socket);
        AUTO(free) char *address = address_format(&socket->remote);
        if (peer && search->owners[peer - sockets->items])
            add_process(&local, search->owners[peer - sockets->items]);
        else if (!peer && socket->is_tcp && (has_client || socket->remote_port >= NBD_PORT) &&
                 !strings_have(&remote, address))
            strings_add(&remote, address);
    }

    Certainty certainty = has_client && local.count + remote.count == 1 ? CERTAINTY_MEASURED : CERTAINTY_LIKELY;
    server_choose(reading, &local, certainty);
    if (reading->dependency_count == 1 && strchr("Tt", reading->dependencies->state))
        return;
    FOREACH(address, remote.items, remote.count)
        reading_add_dependency(reading, &(Dependency){.name = *address, .certainty = certainty});
}

void read_nbd_server(int root_fd, const ReadingRequest *request, Reading *reading) {
    AUTO(sockets_done) Sockets sockets = {0};
    int r = sockets_add_unix(&sockets);
    if (r >= 0)
        r = sockets_add_tcp(&sockets, NULL);
    if (r < 0)
        missing_assign(&reading->missing, (Missing){MISSING_UNSUPPORTED, strerror(-r)});
    if (r < 0 || sockets.count == 0)
        return;
    qsort(sockets.items, sockets.count, sizeof(Socket), by_inode);

    /* The id may be that of a thread. */
    AUTO(free) char *thread = host_read(root_fd, "sys/class/block/%s/pid", request->subject);
    ProcStatus client = {0};
    if (thread)
        proc_read_status(root_fd, &client, "proc/%s/status", thread);
    AUTO(free) const ProcStatus **owners = xcalloc(sockets.count, sizeof(ProcStatus *));
    AUTO(free) bool *is_clients = xcalloc(sockets.count, sizeof(bool));
    SocketOwners search = {sockets, owners, NULL, client.pid, is_clients};
    AUTO(processes_done) Processes all = processes_list(root_fd);
    FOREACH(process, all.items, all.count) {
        search.process = process;
        process_find_descriptor(root_fd, process->pid, MAX_DESCRIPTORS, note_owner, &search);
    }
    choose_server(&search, reading);
}
