/* The listener's side of a connection. An accepted connection is pending until its caller has
 * proved the job's secret, and nothing else that it sends is read before then. The number of
 * pending connections is fixed, so callers without the secret cannot use up memory or descriptors.
 * Only the thread that runs the event loop. */
#ifndef RUNTIME_NET_ACCEPTOR_H
#define RUNTIME_NET_ACCEPTOR_H

#include "runtime/base/alloc.h"
#include "runtime/net/dial.h"

#include <uv.h>

enum { MAX_PENDING_CONNECTIONS = 128 };

struct pending_connection {
    struct acceptor *acceptor; /* NULL in a free entry */
    uv_poll_t poll;
    int socket; /* -1 while libuv closes `poll` */
    unsigned age_in_seconds;
    size_t received_size;
    struct {
        struct nonce nonce;
        struct response response;
    } received;
    struct transcript transcript;
};

struct acceptor {
    const struct credentials *credentials;
    /* Takes ownership of the socket, which is non-blocking. */
    void (*on_authenticated)(struct acceptor *acceptor, int socket, struct peer caller);
    int listener;
    uv_poll_t poll;
    uv_timer_t timer;
    struct pending_connection pending[MAX_PENDING_CONNECTIONS];
};

/* The caller sets the first three fields and zeroes the rest. */
void acceptor_open(struct acceptor *acceptor, uv_loop_t *loop);
/* Closes the listener and the pending connections. The loop must run again before it is freed. */
void acceptor_close(struct acceptor *acceptor);

#endif
