/* The caller's side of a connection, and plain blocking messages on one, for processes with no
 * network thread. These wait, so they never run on that thread. */
#ifndef RUNTIME_NET_DIAL_H
#define RUNTIME_NET_DIAL_H

#include "runtime/base/error.h"
#include "runtime/net/secret.h"

/* Who a process is in its job. */
struct credentials {
    struct secret secret;
    struct peer self;
    uint64_t timeout; /* of silence on a link */
};

struct dial {
    const struct credentials *credentials;
    struct peer peer;
    struct address address;
    bool patient;      /* once its host accepts, wait for a stopped process however long it takes */
    const int *cancel; /* NULL, or a descriptor that turns readable to end the attempt */
};

/* Tries all of the address's endpoints at once. Returns a blocking socket to the first that proves
 * to be the peer, or -1. */
int dial(const struct dial *request, struct error *error);

bool socket_send_message(int socket, const struct message *message);
/* Receives a message that has no payload. */
bool socket_receive_head(int socket, struct message *message);
/* Closes once the other end has read everything, or at the deadline. */
void socket_hang_up(int socket, uint64_t deadline);

#endif
