/* The job secret, and the handshake by which both ends of a connection prove that they know it
 * without showing it. Any thread.
 *
 *   caller:   a nonce
 *   listener: struct answer
 *   caller:   struct introduction, then messages
 *
 * The listener proves itself first, so a caller can try all of a host's addresses at once and
 * introduce itself on only one. */
#ifndef RUNTIME_NET_SECRET_H
#define RUNTIME_NET_SECRET_H

#include "runtime/net/message.h"

struct secret {
    uint64_t words[2];
};

struct nonce {
    uint64_t words[2];
};

struct answer {
    struct nonce nonce;
    uint64_t proof;
};

struct introduction {
    struct peer caller;
    uint64_t proof;
};

/* What a proof covers, so that it is of no use on another connection. */
struct transcript {
    struct nonce caller_nonce, listener_nonce;
    struct peer listener;
};

struct secret secret_new(void);
struct nonce nonce_new(void);
uint64_t listener_proof(const struct secret *secret, const struct transcript *transcript);
uint64_t caller_proof(const struct secret *secret, const struct transcript *transcript,
                      struct peer caller);
/* SipHash-2-4 of whole words. */
uint64_t keyed_hash(const struct secret *key, const uint64_t *words, size_t count);

#endif
