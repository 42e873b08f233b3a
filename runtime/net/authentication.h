/* The job's secret, and the handshake by which both ends of a connection prove that they know it
 * without sending it. Any thread.
 *
 *   caller:   a fresh nonce
 *   listener: struct challenge
 *   caller:   struct response, and then messages
 *
 * A proof is a message authentication code over both nonces and the peers' identities, so it cannot
 * be replayed on another connection. The listener proves itself first. That lets a caller try all
 * of a host's addresses at once, and respond only on the first that reaches the right process. */
#ifndef RUNTIME_NET_AUTHENTICATION_H
#define RUNTIME_NET_AUTHENTICATION_H

#include "runtime/net/message.h"

struct secret {
    unsigned char bytes[32];
};

struct nonce {
    unsigned char bytes[16];
};

struct proof {
    unsigned char bytes[32];
};

struct challenge {
    struct nonce nonce;
    struct proof proof;
};

struct response {
    struct peer caller;
    struct proof proof;
};

/* What both proofs of one connection cover. */
struct transcript {
    struct nonce caller_nonce, listener_nonce;
    struct peer listener;
};

struct secret secret_new(void);
struct nonce nonce_new(void);
struct proof listener_proof(const struct secret *secret, const struct transcript *transcript);
struct proof caller_proof(const struct secret *secret, const struct transcript *transcript,
                          struct peer caller);
/* Takes the same time wherever the proofs differ. */
bool proof_equal(struct proof a, struct proof b);

#endif
