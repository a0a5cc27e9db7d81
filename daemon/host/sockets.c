#include "host/sockets.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <linux/unix_diag.h>
#include <string.h>

#include "base/buffer.h"

#define MAX_SOCKETS 65536
#define REPLY_BYTES 32768
#define STATE_ESTABLISHED 1
#define STATE_SYN_SENT 2
#define STATE_TIME_WAIT 6
#define STATE_LISTEN 10
#define ALL_STATES 0xffe

typedef struct SocketFilter {
    const struct in6_addr *remote; /* or NULL for any */
    bool any_type;                 /* of Unix socket, and not only streams */
} SocketFilter;

typedef void (*SocketParser)(const struct nlmsghdr *message, const SocketFilter *filter, Sockets *sockets);

static struct in6_addr map_address(int family, const void *bytes) {
    struct in6_addr address = {.s6_addr = {[10] = 0xff, 0xff}};
    size_t size = family == AF_INET ? sizeof(struct in_addr) : sizeof(address);
    memcpy(address.s6_addr + sizeof(address) - size, bytes, size);
    return address;
}

int address_parse(const char *text, struct in6_addr *ret) {
    struct in_addr short_form;
    if (inet_pton(AF_INET, text, &short_form) != 1)
        return inet_pton(AF_INET6, text, ret) == 1 ? 0 : -EINVAL;
    *ret = map_address(AF_INET, &short_form);
    return 0;
}

char *address_format(const struct in6_addr *address) {
    char text[INET6_ADDRSTRLEN];
    bool is_mapped = IN6_IS_ADDR_V4MAPPED(address);
    inet_ntop(is_mapped ? AF_INET : AF_INET6, &address->s6_addr[is_mapped ? 12 : 0], text, sizeof(text));
    return xasprintf("%s", text);
}

/* The payload of the attribute that follows a header of this size. Empty if there is none. */
static Cursor find_attribute(const struct nlmsghdr *message, size_t header_size, int type) {
    int left = (int)message->nlmsg_len - (int)NLMSG_LENGTH(header_size);
    const struct rtattr *attribute = (const void *)((const char *)NLMSG_DATA(message) + header_size);
    for (; RTA_OK(attribute, left); attribute = RTA_NEXT(attribute, left))
        if (attribute->rta_type == type)
            return CURSOR(RTA_DATA(attribute), RTA_PAYLOAD(attribute));
    return CURSOR("", 0);
}

static void add_tcp(const struct nlmsghdr *message, const SocketFilter *filter, Sockets *sockets) {
    const struct inet_diag_msg *found = NLMSG_DATA(message);
    struct tcp_info info = {0};
    Cursor bytes = find_attribute(message, sizeof(*found), INET_DIAG_INFO);
    cursor_copy(&bytes, &info, MIN(sizeof(info), bytes.left));
    Socket socket = {
        .inode = found->idiag_inode,
        .is_listening = found->idiag_state == STATE_LISTEN,
        .local = map_address(found->idiag_family, found->id.idiag_src),
        .remote = map_address(found->idiag_family, found->id.idiag_dst),
        .local_port = ntohs(found->id.idiag_sport),
        .remote_port = ntohs(found->id.idiag_dport),
        .is_tcp = true,
        .is_established = found->idiag_state == STATE_ESTABLISHED,
        .state = found->idiag_state,
        /* One probe that is under way has not been lost yet. */
        .retransmits = info.tcpi_retransmits + (info.tcpi_probes > 1 ? info.tcpi_probes - 1 : 0),
        .idle_ms = info.tcpi_last_data_sent,
        .queued_bytes = found->idiag_wqueue,
        .transferred_bytes = info.tcpi_bytes_acked + info.tcpi_bytes_received,
    };
    if (!filter->remote || IN6_ARE_ADDR_EQUAL(filter->remote, &socket.remote))
        *ARRAY_PUSH(sockets->items, sockets->count) = socket;
}

static char *read_unix_path(const struct nlmsghdr *message) {
    Cursor name = find_attribute(message, sizeof(struct unix_diag_msg), UNIX_DIAG_NAME);
    if (name.left == 0)
        return NULL;
    return xasprintf("%c%.*s", *name.data ?: '@', (int)name.left - 1, name.data + 1);
}

static void add_unix(const struct nlmsghdr *message, const SocketFilter *filter, Sockets *sockets) {
    const struct unix_diag_msg *found = NLMSG_DATA(message);
    if (found->udiag_type != SOCK_STREAM && !filter->any_type)
        return;
    uint32_t peer = 0;
    Cursor bytes = find_attribute(message, sizeof(*found), UNIX_DIAG_PEER);
    cursor_copy(&bytes, &peer, sizeof(peer));
    bytes = find_attribute(message, sizeof(*found), UNIX_DIAG_ICONS);
    do
        *ARRAY_PUSH(sockets->items, sockets->count) =
            (Socket){.inode = found->udiag_ino,
                     .is_listening = found->udiag_state == STATE_LISTEN,
                     .peer_inode = peer,
                     .path = read_unix_path(message),
                     .is_established = found->udiag_state == STATE_ESTABLISHED};
    while (cursor_copy(&bytes, &peer, sizeof(peer)));
}

static int dump(const void *query, size_t size, SocketParser add, const SocketFilter *filter, Sockets *sockets) {
    AUTO(close) int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    AUTO(free) struct nlmsghdr *bytes = xcalloc(1, REPLY_BYTES);
    *bytes = (struct nlmsghdr){NLMSG_LENGTH(size), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP, 0, 0};
    memcpy(NLMSG_DATA(bytes), query, size);
    if (fd < 0 || send(fd, bytes, bytes->nlmsg_len, 0) < 0)
        return -errno;

    for (ssize_t left; (left = recv(fd, bytes, REPLY_BYTES, 0)) > 0;)
        for (struct nlmsghdr *message = bytes; NLMSG_OK(message, left); message = NLMSG_NEXT(message, left)) {
            /* Both start with the result. */
            if (message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR)
                return MIN(*(const int *)NLMSG_DATA(message), 0);
            if (sockets->count < MAX_SOCKETS)
                add(message, filter, sockets);
        }
    return -EIO;
}

static int dump_tcp(Sockets *sockets, unsigned states, const struct in6_addr *remote) {
    struct inet_diag_req_v2 query = {
        .sdiag_family = AF_INET,
        .sdiag_protocol = IPPROTO_TCP,
        .idiag_ext = 1 << (INET_DIAG_INFO - 1),
        .idiag_states = states,
    };
    const SocketFilter filter = {.remote = remote};
    int r = dump(&query, sizeof(query), add_tcp, &filter, sockets);
    query.sdiag_family = AF_INET6;
    return r < 0 ? r : dump(&query, sizeof(query), add_tcp, &filter, sockets);
}

int sockets_add_tcp(Sockets *sockets, const struct in6_addr *remote) {
    return dump_tcp(sockets, 1 << STATE_ESTABLISHED | 1 << STATE_SYN_SENT, remote);
}

int sockets_add_unix(Sockets *sockets) {
    struct unix_diag_req query = {
        .sdiag_family = AF_UNIX, .udiag_states = 1 << STATE_ESTABLISHED, .udiag_show = UDIAG_SHOW_PEER};
    return dump(&query, sizeof(query), add_unix, &(SocketFilter){0}, sockets);
}

int sockets_add_all(Sockets *sockets) {
    struct unix_diag_req query = {.sdiag_family = AF_UNIX,
                                  .udiag_states = UINT32_MAX,
                                  .udiag_show = UDIAG_SHOW_PEER | UDIAG_SHOW_NAME | UDIAG_SHOW_ICONS};
    int unix_result = dump(&query, sizeof(query), add_unix, &(SocketFilter){.any_type = true}, sockets);
    int tcp_result = dump_tcp(sockets, ALL_STATES & ~(1 << STATE_TIME_WAIT), NULL);
    return MIN(unix_result, tcp_result);
}

void sockets_done(Sockets *sockets) {
    FOREACH(socket, sockets->items, sockets->count)
        free(socket->path);
    free(sockets->items);
    *sockets = (Sockets){0};
}

const Socket *sockets_find(const Sockets *sockets, uint64_t inode) {
    FOREACH(socket, sockets->items, sockets->count)
        if (socket->inode == inode)
            return socket;
    return NULL;
}

static bool is_peer(const Socket *a, const Socket *b) {
    if (!a->is_tcp || !b->is_tcp)
        return a->peer_inode ? a->peer_inode == b->inode : b->is_listening && b->peer_inode == a->inode;
    return a->local_port == b->remote_port && a->remote_port == b->local_port &&
           IN6_ARE_ADDR_EQUAL(&a->local, &b->remote) && IN6_ARE_ADDR_EQUAL(&a->remote, &b->local);
}

const Socket *sockets_find_peer(const Sockets *sockets, const Socket *socket) {
    FOREACH(other, sockets->items, sockets->count)
        if (is_peer(socket, other))
            return other;
    return NULL;
}

const Socket *sockets_find_listener(const Sockets *sockets, const Socket *socket) {
    const struct in6_addr any_of_ipv4 = map_address(AF_INET, &(struct in_addr){0});
    FOREACH(other, sockets->items, sockets->count)
        if (other->is_tcp && other->is_listening && other->local_port == socket->local_port &&
            (IN6_IS_ADDR_UNSPECIFIED(&other->local) || IN6_ARE_ADDR_EQUAL(&other->local, &any_of_ipv4) ||
             IN6_ARE_ADDR_EQUAL(&other->local, &socket->local)))
            return other;
    return NULL;
}

/* A Unix socket gets the name of the one that accepted it, and a client seldom has any. */
bool sockets_was_accepted(const Sockets *sockets, const Socket *socket) {
    return socket->is_tcp ? sockets_find_listener(sockets, socket) != NULL : socket->path != NULL;
}
