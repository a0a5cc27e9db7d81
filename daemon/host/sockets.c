#include "host/sockets.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <linux/unix_diag.h>
#include <string.h>

#define MAX_SOCKETS 65536
#define REPLY_BYTES 32768
#define STATE_ESTABLISHED 1
#define STATE_SYN_SENT 2

typedef bool (*SocketParser)(const struct nlmsghdr *message, Socket *ret);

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

/* Copies what there is of the attribute that follows a header of this size. */
static void copy_attribute(const struct nlmsghdr *message, size_t header_size, int type, void *out, size_t size) {
    int left = (int)message->nlmsg_len - (int)NLMSG_LENGTH(header_size);
    const struct rtattr *attribute = (const void *)((const char *)NLMSG_DATA(message) + header_size);
    for (; RTA_OK(attribute, left); attribute = RTA_NEXT(attribute, left))
        if (attribute->rta_type == type)
            memcpy(out, RTA_DATA(attribute), MIN(size, RTA_PAYLOAD(attribute)));
}

static bool parse_tcp(const struct nlmsghdr *message, Socket *ret) {
    const struct inet_diag_msg *found = NLMSG_DATA(message);
    struct tcp_info info = {0};
    copy_attribute(message, sizeof(*found), INET_DIAG_INFO, &info, sizeof(info));
    *ret = (Socket){
        .inode = found->idiag_inode,
        .local = map_address(found->idiag_family, found->id.idiag_src),
        .remote = map_address(found->idiag_family, found->id.idiag_dst),
        .local_port = ntohs(found->id.idiag_sport),
        .remote_port = ntohs(found->id.idiag_dport),
        .is_tcp = true,
        .is_established = found->idiag_state == STATE_ESTABLISHED,
        /* One probe that is under way has not been lost yet. */
        .retransmits = info.tcpi_retransmits + (info.tcpi_probes > 1 ? info.tcpi_probes - 1 : 0),
        .idle_ms = info.tcpi_last_data_sent,
        .queued_bytes = found->idiag_wqueue,
        .transferred_bytes = info.tcpi_bytes_acked + info.tcpi_bytes_received,
    };
    return true;
}

static bool parse_unix(const struct nlmsghdr *message, Socket *ret) {
    const struct unix_diag_msg *found = NLMSG_DATA(message);
    uint32_t peer = 0;
    copy_attribute(message, sizeof(*found), UNIX_DIAG_PEER, &peer, sizeof(peer));
    *ret = (Socket){.inode = found->udiag_ino, .peer_inode = peer, .is_established = true};
    return found->udiag_type == SOCK_STREAM;
}

static int dump(const void *query, size_t size, SocketParser parse, const struct in6_addr *remote, Sockets *sockets) {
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
            Socket found;
            if (parse(message, &found) && sockets->count < MAX_SOCKETS &&
                (!remote || IN6_ARE_ADDR_EQUAL(remote, &found.remote)))
                *ARRAY_PUSH(sockets->items, sockets->count) = found;
        }
    return -EIO;
}

int sockets_add_tcp(Sockets *sockets, const struct in6_addr *remote) {
    struct inet_diag_req_v2 query = {
        .sdiag_family = AF_INET,
        .sdiag_protocol = IPPROTO_TCP,
        .idiag_ext = 1 << (INET_DIAG_INFO - 1),
        .idiag_states = 1 << STATE_ESTABLISHED | 1 << STATE_SYN_SENT,
    };
    int r = dump(&query, sizeof(query), parse_tcp, remote, sockets);
    query.sdiag_family = AF_INET6;
    return r < 0 ? r : dump(&query, sizeof(query), parse_tcp, remote, sockets);
}

int sockets_add_unix(Sockets *sockets) {
    struct unix_diag_req query = {
        .sdiag_family = AF_UNIX, .udiag_states = 1 << STATE_ESTABLISHED, .udiag_show = UDIAG_SHOW_PEER};
    return dump(&query, sizeof(query), parse_unix, NULL, sockets);
}

void sockets_done(Sockets *sockets) {
    free(sockets->items);
    *sockets = (Sockets){0};
}

static bool is_peer(const Socket *a, const Socket *b) {
    if (!a->is_tcp || !b->is_tcp)
        return a->peer_inode != 0 && a->peer_inode == b->inode;
    return a->local_port == b->remote_port && a->remote_port == b->local_port &&
           IN6_ARE_ADDR_EQUAL(&a->local, &b->remote) && IN6_ARE_ADDR_EQUAL(&a->remote, &b->local);
}

const Socket *sockets_find_peer(const Sockets *sockets, const Socket *socket) {
    FOREACH(other, sockets->items, sockets->count)
        if (is_peer(socket, other))
            return other;
    return NULL;
}
