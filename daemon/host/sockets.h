/* The Unix and TCP sockets of this network namespace, as ss lists them. The first call may have the kernel load its
 * *_diag modules, and BLOCKS on that. */
#pragma once

#include <netinet/in.h>

#include "base/alloc.h"

typedef struct Socket {
    uint64_t inode;
    bool is_listening;
    /* Of a Unix socket. One that listens is listed again as the peer of each connection that it has yet to accept. */
    uint64_t peer_inode;
    char *path; /* with "@" for a name that is no file; NULL if it has none */
    /* The rest is of TCP. An IPv4 address is mapped into IPv6. */
    struct in6_addr local, remote;
    uint16_t local_port, remote_port;
    bool is_tcp, is_established;
    uint8_t state;
    unsigned idle_ms;     /* since it last sent data */
    unsigned retransmits; /* of what is still not acknowledged */
    uint64_t queued_bytes, transferred_bytes;
} Socket;

typedef struct Sockets {
    Socket *items;
    size_t count;
} Sockets;

/* These add those that are connected or connecting, and return 0 or a negative errno. With `remote` not NULL, only
 * those to that address. */
int sockets_add_tcp(Sockets *sockets, const struct in6_addr *remote);
int sockets_add_unix(Sockets *sockets);
/* The same for those of any type and state that a process can wait on. */
int sockets_add_all(Sockets *sockets);
void sockets_done(Sockets *sockets);
#define sockets_done_cleanup sockets_done

const Socket *sockets_find(const Sockets *sockets, uint64_t inode);
/* The other end, if that is on this host. */
const Socket *sockets_find_peer(const Sockets *sockets, const Socket *socket);
/* The socket that listens on the local address of a TCP connection, or NULL. */
const Socket *sockets_find_listener(const Sockets *sockets, const Socket *socket);
/* Whether it is the server's end. */
bool sockets_was_accepted(const Sockets *sockets, const Socket *socket);

/* Returns 0 or -EINVAL. */
int address_parse(const char *text, struct in6_addr *ret);
NEVER_NULL char *address_format(const struct in6_addr *address);
