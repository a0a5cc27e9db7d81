/* The other end of a Unix socket or a TCP connection. */
#include <inttypes.h>
#include <sched.h>
#include <sys/un.h>

#include "host/host_files.h"
#include "probe/sleep/sleep_readers.h"

/* A socket shows only in its own network namespace. The helper goes there for the question, and comes back. */
static int list_sockets_of(int root_fd, pid_t tid, Sockets *ret) {
    AUTO(free) char *path = xasprintf("proc/%d/ns/net", tid);
    AUTO(close) int own = openat(root_fd, "proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    AUTO(close) int other = openat(root_fd, path, O_RDONLY | O_CLOEXEC);
    if (own < 0 || other < 0 || setns(other, CLONE_NEWNET) < 0)
        return -errno;
    int r = sockets_add_all(ret);
    if (setns(own, CLONE_NEWNET) < 0)
        _exit(EXIT_FAILURE);
    return r;
}

static int list_sockets(HolderSearch *search, pid_t tid) {
    AUTO(free) char *namespace = host_read_link(search->root_fd, "proc/%d/ns/net", tid);
    if (search->socket_namespace && streq(namespace, search->socket_namespace))
        return search->socket_error;
    AUTO(free) char *own = host_read_link(search->root_fd, "proc/self/ns/net");
    sockets_done(&search->sockets);
    search->socket_error = streq(namespace, own) ? sockets_add_all(&search->sockets)
                                                 : list_sockets_of(search->root_fd, tid, &search->sockets);
    string_replace(&search->socket_namespace, namespace);
    return search->socket_error;
}

static char *name_other_end(const Socket *socket, const Socket *peer) {
    if (!socket->is_tcp) {
        const char *path = peer && peer->path ? peer->path : socket->path;
        return path ? xstrdup(path) : xasprintf("socket:[%" PRIu64 "]", socket->inode);
    }
    AUTO(free) char *address = address_format(&socket->remote);
    return xasprintf(strchr(address, ':') ? "[%s]:%u" : "%s:%u", address, socket->remote_port);
}

static void find_owners(HolderSearch *search, const Socket *peer, Sleep *sleep) {
    AUTO(free) char *target = xasprintf("socket:[%" PRIu64 "]", peer->inode);
    AUTO(thread_set_done) ThreadSet owners = {0};
    OpenFiles files = holder_search_files(search, target);
    bool has_both_ends = false;
    FOREACH(file, files.items, files.count) {
        has_both_ends |= file->pid == sleep->thread.pid;
        if (file->pid != sleep->thread.pid)
            thread_set_add(&owners, (ThreadId){file->pid, file->pid});
    }
    holder_search_choose(search, &owners, sleep);
    if (has_both_ends || search->is_partial)
        sleep->certainty = CERTAINTY_LIKELY;
    if (!sleep->holder.tid)
        missing_assign(&sleep->no_holder, has_both_ends ? MISSING(UNCERTAIN, "the other end is in its own process")
                                                        : holder_search_failure(search));
}

/* connect() to a server whose queue is full, and sendto(), name the other end by its address alone. */
static const Socket *find_addressee(const HolderSearch *search, const ThreadCall *call) {
    size_t at = streq(call->name, "connect") ? 1 : streq(call->name, "sendto") ? 4 : 0;
    AUTO(target_memory_close) TargetMemory memory = TARGET_MEMORY_CLOSED;
    union {
        struct sockaddr_un un;
        char with_nul[sizeof(struct sockaddr_un) + 1];
    } address = {0};
    if (!at || is_missing(holder_search_open_memory(search, call, &memory)) ||
        target_memory_read(&memory, call->args[at], &address, MIN((uint32_t)call->args[at + 1], sizeof(address.un))) <
            0)
        return NULL;
    *address.un.sun_path = *address.un.sun_path ?: '@';
    FOREACH(other, search->sockets.items, search->sockets.count)
        if (streq(other->path, address.un.sun_path) && (other->is_listening || at != 1))
            return other;
    return NULL;
}

/* A connection that waits to be accepted, or to be let into the queue, belongs to whoever listens. */
static const Socket *find_other_end(const HolderSearch *search, const ThreadCall *call, const Socket *socket) {
    const Socket *peer = sockets_find_peer(&search->sockets, socket);
    if (!socket->is_tcp)
        return peer ?: find_addressee(search, call);
    bool is_local = peer || IN6_ARE_ADDR_EQUAL(&socket->local, &socket->remote);
    if (!is_local || (peer && peer->inode))
        return peer;
    return sockets_find_listener(&search->sockets,
                                 &(Socket){.local = socket->remote, .local_port = socket->remote_port})
               ?: peer;
}

void follow_socket(HolderSearch *search, const ThreadCall *call, uint64_t inode, Sleep *sleep) {
    int r = list_sockets(search, call->thread.tid);
    const Sockets *sockets = &search->sockets;
    const Socket *socket = sockets_find(sockets, inode);
    if (r >= 0 && (!socket || socket->is_listening))
        return;
    sleep->cause = CAUSE_SOCKET;
    if (!socket) {
        missing_assign(&sleep->no_holder,
                       r == -EPERM ? MISSING(DENIED, "it is in another network namespace") : missing_from_error(r));
        return;
    }

    if (sleep->need == NEED_DATA && sockets_was_accepted(sockets, socket))
        sleep->need = NEED_NOTHING;
    const Socket *peer = find_other_end(search, call, socket);
    sleep->resource.path = name_other_end(socket, peer);
    if (peer)
        find_owners(search, peer, sleep);
    else if (socket->is_tcp)
        sleep->remote = (RemoteConnection){socket->state, socket->retransmits, socket->queued_bytes};
    else
        missing_assign(&sleep->no_holder, MISSING(NOT_NAMED, "its other end was not found"));
}
