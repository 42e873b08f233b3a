/* How messages move between processes: over TCP or MPI. Messages from one peer to another
 * arrive in order, until the link closes; after that none arrives. */
#ifndef RUNTIME_NET_TRANSPORT_H
#define RUNTIME_NET_TRANSPORT_H

#include "runtime/net/message.h"

#include <sys/uio.h>

/* Called on the transport's one network thread, with no transport lock held. They may send. They
 * must not wait on a disk, a peer or user code. */
struct receiver {
    /* Takes ownership of the message. */
    void (*on_message)(struct receiver *receiver, struct peer from, struct message *message);
    /* The link broke or could not be made, so what was sent may be lost. Not called for drop_peer.
     * A later send to another executor tries to connect again. */
    void (*on_closed)(struct receiver *receiver, struct peer peer, const char *reason);
    /* Part of a long message arrived, which shows that the peer lives. May be NULL. */
    void (*on_progress)(struct receiver *receiver, struct peer from);
    void (*on_tick)(struct receiver *receiver);
};

struct transport;

/* Starts the network thread. on_tick then runs every `tick` nanoseconds. */
void transport_start(struct transport *transport, struct receiver *receiver, uint64_t tick);
/* Sends what is queued, within a time limit, and stops the thread. No callback runs afterwards. */
void transport_stop(struct transport *transport);
/* Stops it first, if need be. Start-up frees the transports that it made. */
void transport_free(struct transport *transport);

/* The rest may be called from any thread, and never wait for the peer. */

/* This process's address, for MSG_HELLO. */
struct address transport_address(struct transport *transport);
/* Makes another executor reachable. The driver always is. */
void transport_add_peer(struct transport *transport, struct peer peer,
                        const struct address *address);
/* Closes the link for good: nothing more goes to that incarnation, or is accepted from it. */
void transport_drop_peer(struct transport *transport, struct peer peer);

/* Writes at once if it can, and copies what must wait. Senders bound what they have in flight. */
void transport_send(struct transport *transport, struct peer to, const struct message *message);
/* Several messages in one write. */
void transport_send_all(struct transport *transport, struct peer to, const struct message *messages,
                        size_t count);
/* Bytes queued for a peer and not yet written. */
size_t transport_backlog(struct transport *transport, struct peer to);
/* The bytes a second that the link has lately carried; 0 if that is not known. */
double transport_speed(struct transport *transport, struct peer to);

#endif
