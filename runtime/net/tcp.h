/* The TCP transport. An executor connects to the driver when it starts, and to another executor
 * when it first sends to it. The driver only listens. */
#ifndef NET_TCP_H
#define NET_TCP_H

#include "net/dial.h"
#include "net/sockets.h"
#include "net/transport.h"

/* Takes over the listener's socket. `driver` is NULL in the driver itself. */
struct transport *tcp_transport_new(const struct credentials *credentials,
                                    const struct listener *listener, const struct address *driver);

#endif
