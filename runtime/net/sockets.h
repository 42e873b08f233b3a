/* TCP sockets: where a process listens, what its address holds, and when a link counts as silent.
 * Any thread. */
#ifndef RUNTIME_NET_SOCKETS_H
#define RUNTIME_NET_SOCKETS_H

#include "runtime/base/error.h"
#include "runtime/net/message.h"

#include <netinet/in.h>

/* An address lists up to this many of its host's IP addresses, for callers to try. */
enum { MAX_ENDPOINTS = 7 };

union endpoint {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct listener {
    int socket;
    struct address address;
    struct address nearby; /* for callers on this host: loopback, if the socket takes that */
};

#define LOOPBACK "127.0.0.1/32"

/* Listens on a free port. `interface` is a name such as "eth0", a subnet such as "10.1.0.0/16", or
 * empty for every interface. */
bool listener_open(struct listener *listener, const char *interface, struct error *error);
bool interface_is_valid(const char *interface);

size_t address_endpoints(const struct address *address, union endpoint endpoints[MAX_ENDPOINTS]);

struct endpoint_name {
    char text[INET6_ADDRSTRLEN + 16];
};
struct endpoint_name endpoint_name(const union endpoint *endpoint);

/* Sends without delay, and probes an idle link so that it fails after about `timeout`. */
void socket_tune(int socket, uint64_t timeout);
/* Whether the other host has acknowledged nothing for `timeout`, though asked to. A process that is
 * merely stopped or slow is not silent, since its kernel answers. TCP_USER_TIMEOUT would not do: it
 * also ends a link whose reader has paused with its window full. */
bool socket_is_silent(int socket, uint64_t timeout);
/* The kernel's latest measure of the bytes a second that reach the other end, or 0. */
double socket_delivery_rate(int socket);

#endif
