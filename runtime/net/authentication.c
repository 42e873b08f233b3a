#include "runtime/net/authentication.h"

#include "runtime/base/system.h"

#include <sodium.h>

_Static_assert(sizeof(struct secret) == crypto_auth_KEYBYTES, "the secret is the key");
_Static_assert(sizeof(struct proof) == crypto_auth_BYTES, "a proof is one code");

/* Each end makes a nonce before any proof, so this also initialises libsodium for those. */
static void fill_randomly(unsigned char *bytes, size_t size) {
    must(sodium_init() >= 0, "initialise libsodium");
    randombytes_buf(bytes, size);
}

struct secret secret_new(void) {
    struct secret secret;
    fill_randomly(secret.bytes, sizeof secret.bytes);
    return secret;
}

struct nonce nonce_new(void) {
    struct nonce nonce;
    fill_randomly(nonce.bytes, sizeof nonce.bytes);
    return nonce;
}

static struct proof prove(const struct secret *secret, const void *statement, size_t size) {
    struct proof proof;
    crypto_auth(proof.bytes, statement, size, secret->bytes);
    return proof;
}

struct proof listener_proof(const struct secret *secret, const struct transcript *transcript) {
    return prove(secret, transcript, sizeof *transcript);
}

/* This statement is longer than the listener's, so neither proof can be passed off as the other. */
struct proof caller_proof(const struct secret *secret, const struct transcript *transcript,
                          struct peer caller) {
    struct {
        struct transcript transcript;
        struct peer caller;
    } statement = {*transcript, caller};
    return prove(secret, &statement, sizeof statement);
}

bool proof_equal(struct proof a, struct proof b) { return crypto_verify_32(a.bytes, b.bytes) == 0; }
