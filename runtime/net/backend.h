/* What a kind of transport provides: an ordered stream of bytes to each peer. transport.c frames
 * the messages, and transport.h says on which thread each operation runs. */
#ifndef RUNTIME_NET_BACKEND_H
#define RUNTIME_NET_BACKEND_H

#include "runtime/base/clock.h"
#include "runtime/net/transport.h"

#include <pthread.h>

/* How long transport_stop waits for its peers. */
#define STOP_TIMEOUT (3 * SECOND)

struct transport_operations {
    void (*run)(struct transport *transport); /* the network thread, until asked to stop */
    void (*ask_to_stop)(struct transport *transport);
    void (*free)(struct transport *transport);
    void (*add_peer)(struct transport *transport, struct peer peer, const struct address *address);
    void (*drop_peer)(struct transport *transport, struct peer peer);
    /* The pieces hold whole messages, and no other write may come between them. */
    void (*write)(struct transport *transport, struct peer to, const struct iovec *pieces,
                  size_t count);
    size_t (*backlog)(struct transport *transport, struct peer to);
    double (*speed)(struct transport *transport, struct peer to); /* may be NULL */
};

struct transport {
    const struct transport_operations *operations;
    struct address address;
    struct receiver *receiver;
    uint64_t tick;
    pthread_t thread;
    bool running;
};

#endif
