/* The TCP transport. An executor connects to the driver when it starts, and to another executor
 * when it first sends to it. The driver only listens. */
#ifndef RUNTIME_NET_TCP_H
#define RUNTIME_NET_TCP_H

#include "runtime/net/dial.h"
#include "runtime/net/sockets.h"
#include "runtime/net/transport.h"

/* Takes over the listener's socket. `driver` is NULL in the driver itself. */
struct transport *tcp_transport_new(const struct credentials *credentials,
                                    const struct listener *listener, const struct address *driver);

#endif
