#include "runtime/net/sockets.h"

#include "runtime/base/alloc.h"
#include "runtime/base/clock.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <ifaddrs.h>
#include <linux/tcp.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What a struct address holds. IPv4 addresses are mapped into IPv6. */
struct tcp_address {
    struct in6_addr hosts[MAX_ENDPOINTS];
    uint16_t count;
    in_port_t port;
};

_Static_assert(sizeof(struct tcp_address) <= sizeof(struct address), "an address must fit");

enum { MAPPED_PREFIX = 12, ADDRESS_BITS = 128 };

struct subnet {
    struct in6_addr base;
    unsigned long bits;
};

static struct in6_addr mapped(struct in_addr v4) {
    struct in6_addr host = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    memcpy(host.s6_addr + MAPPED_PREFIX, &v4, sizeof v4);
    return host;
}

static union endpoint endpoint_of(struct in6_addr host, in_port_t port) {
    union endpoint endpoint = {.v6 = {.sin6_family = AF_INET6, .sin6_port = port}};
    if (IN6_IS_ADDR_V4MAPPED(&host)) {
        endpoint.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = port};
        memcpy(&endpoint.v4.sin_addr, host.s6_addr + MAPPED_PREFIX, sizeof endpoint.v4.sin_addr);
    } else {
        endpoint.v6.sin6_addr = host;
    }
    return endpoint;
}

static bool parse_subnet(const char *text, struct subnet *subnet) {
    const char *slash = strchr(text, '/');
    if (!slash || !isdigit((unsigned char)slash[1]) || strlen(slash + 1) > 3) return false;
    char base[INET6_ADDRSTRLEN];
    snprintf(base, sizeof base, "%.*s", (int)(slash - text), text);
    char *end;
    subnet->bits = strtoul(slash + 1, &end, 10);
    struct in_addr v4;
    if (inet_pton(AF_INET, base, &v4) == 1) {
        subnet->base = mapped(v4);
        subnet->bits += 8UL * MAPPED_PREFIX;
    } else if (inet_pton(AF_INET6, base, &subnet->base) != 1) {
        return false;
    }
    return !*end && subnet->bits <= ADDRESS_BITS;
}

static bool subnet_holds(const struct subnet *subnet, struct in6_addr host) {
    for (size_t bit = 0; bit < subnet->bits; bit++)
        if ((subnet->base.s6_addr[bit / 8] ^ host.s6_addr[bit / 8]) & 0x80 >> bit % 8) return false;
    return true;
}

bool interface_is_valid(const char *interface) {
    struct subnet subnet;
    return strchr(interface, '/') ? parse_subnet(interface, &subnet) : strlen(interface) < IFNAMSIZ;
}

static bool is_wanted(const struct ifaddrs *entry, struct in6_addr host, const char *interface) {
    struct subnet subnet;
    if (!(entry->ifa_flags & IFF_UP) || IN6_IS_ADDR_LINKLOCAL(&host)) return false;
    if (!*interface) return !(entry->ifa_flags & IFF_LOOPBACK);
    if (parse_subnet(interface, &subnet)) return subnet_holds(&subnet, host);
    return strcmp(entry->ifa_name, interface) == 0;
}

/* The kernel lists IPv4 addresses first. */
static void find_hosts(struct tcp_address *address, const char *interface) {
    struct ifaddrs *entries;
    if (getifaddrs(&entries) != 0) return;
    for (struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
        const union endpoint *endpoint = (const void *)entry->ifa_addr;
        int family = endpoint ? endpoint->any.sa_family : AF_UNSPEC;
        if (family != AF_INET && family != AF_INET6) continue;
        struct in6_addr host =
            family == AF_INET ? mapped(endpoint->v4.sin_addr) : endpoint->v6.sin6_addr;
        if (address->count < MAX_ENDPOINTS && is_wanted(entry, host, interface))
            address->hosts[address->count++] = host;
    }
    freeifaddrs(entries);
}

static int listen_at(struct in6_addr host, in_port_t *port) {
    union endpoint endpoint = endpoint_of(host, 0);
    int listener = socket(endpoint.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0) return -1;
    if (endpoint.any.sa_family == AF_INET6)
        setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    socklen_t size = sizeof endpoint;
    if (bind(listener, &endpoint.any, size) != 0 || listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, &endpoint.any, &size) != 0) {
        close(listener);
        return -1;
    }
    *port = endpoint.v4.sin_port;
    return listener;
}

bool listener_open(struct listener *listener, const char *interface, struct error *error) {
    struct tcp_address address = {0};
    bool local = strcmp(interface, LOOPBACK) == 0;
    if (!local) find_hosts(&address, interface);
    if (!address.count && !local && *interface)
        return fail(error, "no interface that is up matches RDD_INTERFACE=%s; see ip address",
                    interface);
    bool everywhere = address.count && !*interface;
    struct in6_addr loopback = mapped((struct in_addr){htonl(INADDR_LOOPBACK)});
    if (!address.count) address.hosts[0] = loopback;
    if (!everywhere) address.count = 1;
    int socket = listen_at(everywhere ? in6addr_any : address.hosts[0], &address.port);
    if (socket < 0 && everywhere)
        socket = listen_at(mapped((struct in_addr){INADDR_ANY}), &address.port);
    if (socket < 0) return fail(error, "cannot listen on a TCP port: %s", strerror(errno));
    *listener = (struct listener){.socket = socket};
    memcpy(&listener->address, &address, sizeof address);
    if (everywhere) address.hosts[0] = loopback;
    address.count = 1;
    memcpy(&listener->nearby, &address, sizeof address);
    return true;
}

size_t address_endpoints(const struct address *address, union endpoint endpoints[MAX_ENDPOINTS]) {
    struct tcp_address tcp;
    memcpy(&tcp, address, sizeof tcp);
    size_t count = MIN(tcp.count, (size_t)MAX_ENDPOINTS);
    for (size_t i = 0; i < count; i++) endpoints[i] = endpoint_of(tcp.hosts[i], tcp.port);
    return count;
}

struct endpoint_name endpoint_name(const union endpoint *endpoint) {
    char host[INET6_ADDRSTRLEN];
    if (endpoint->any.sa_family == AF_INET)
        inet_ntop(AF_INET, &endpoint->v4.sin_addr, host, sizeof host);
    else
        inet_ntop(AF_INET6, &endpoint->v6.sin6_addr, host, sizeof host);
    struct endpoint_name name;
    snprintf(name.text, sizeof name.text, "%s port %u", host, ntohs(endpoint->v4.sin_port));
    return name;
}

static void set_option(int socket, int level, int name, uint64_t value) {
    setsockopt(socket, level, name, &(int){(int)MIN(MAX(value, 1), INT16_MAX)}, sizeof(int));
}

void socket_tune(int socket, uint64_t timeout) {
    uint64_t seconds = divide_up(timeout, SECOND);
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, seconds / 2);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, seconds / 10);
    set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, MIN(MAX(seconds / 2, 2), 5));
}

bool socket_is_silent(int socket, uint64_t timeout) {
    struct tcp_info info;
    socklen_t size = sizeof info;
    if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) != 0) return false;
    uint64_t silence = info.tcpi_last_ack_recv * MILLISECOND;
    /* Linux answers at most one probe in half a second. So a live host may pass over one, and the
     * next, which counts until its answer arrives, follows within 1.5 s of the last answer. */
    bool probed = info.tcpi_probes >= 2 && silence > 1800 * MILLISECOND;
    bool resent = info.tcpi_retransmits >= 2 && info.tcpi_last_data_sent < info.tcpi_last_ack_recv;
    return (probed || resent) && silence > timeout;
}

double socket_delivery_rate(int socket) {
    struct tcp_info info = {0};
    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return (double)info.tcpi_delivery_rate;
}
