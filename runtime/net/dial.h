/* The caller's side of a connection, and plain blocking messages on one, for processes with no
 * network thread. These functions block, so the network thread never calls them. */
#ifndef RUNTIME_NET_DIAL_H
#define RUNTIME_NET_DIAL_H

#include "runtime/base/error.h"
#include "runtime/net/authentication.h"

/* What a process needs in order to connect to others of its job. */
struct credentials {
    struct secret secret;
    struct peer self;
    uint64_t timeout; /* the silence after which a link counts as broken */
};

struct dial {
    const struct credentials *credentials;
    struct peer peer;
    struct address address;
    /* Once the peer's host has accepted, there is no time limit: the process may be stopped. */
    bool waits_for_process;
    const int *cancel; /* NULL, or a descriptor that turns readable to end the attempt */
};

/* Tries all of the address's endpoints at once. Returns a blocking socket to the first that proves
 * to be the peer, or -1. */
int dial(const struct dial *request, struct error *error);

bool socket_send_message(int socket, const struct message *message);
/* Receives a message whose payload, if any, is a text that fits in `text`. */
bool socket_receive_message(int socket, struct message *message, struct error *text);
/* Closes once the other end has read everything, or at the deadline. */
void socket_close_gracefully(int socket, uint64_t deadline);

#endif
