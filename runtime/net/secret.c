#include "runtime/net/secret.h"

#include "runtime/base/alloc.h"
#include "runtime/base/system.h"

#include <unistd.h>

struct secret secret_new(void) {
    struct secret secret;
    must(getentropy(&secret, sizeof secret) == 0, "get random bytes");
    return secret;
}

struct nonce nonce_new(void) {
    struct secret random = secret_new();
    return (struct nonce){{random.words[0], random.words[1]}};
}

static uint64_t rotate(uint64_t bits, unsigned by) { return bits << by | bits >> (64 - by); }

static void stir(uint64_t state[4], unsigned rounds) {
    static const unsigned turns[2][2] = {{13, 16}, {17, 21}};
    for (unsigned half = 0; half < 2 * rounds; half++) {
        uint64_t left = state[0] + state[1];
        uint64_t right = state[2] + state[3];
        state[1] = rotate(state[1], turns[half % 2][0]) ^ left;
        state[3] = rotate(state[3], turns[half % 2][1]) ^ right;
        state[0] = right;
        state[2] = rotate(left, 32);
    }
}

uint64_t keyed_hash(const struct secret *key, const uint64_t *words, size_t count) {
    uint64_t state[4] = {key->words[0] ^ 0x736f6d6570736575U, key->words[1] ^ 0x646f72616e646f6dU,
                         key->words[0] ^ 0x6c7967656e657261U, key->words[1] ^ 0x7465646279746573U};
    for (size_t i = 0; i <= count; i++) {
        uint64_t word = i < count ? words[i] : (uint64_t)(count * sizeof *words) << 56;
        state[3] ^= word;
        stir(state, 2);
        state[0] ^= word;
    }
    state[2] ^= 0xff;
    stir(state, 4);
    return state[0] ^ state[1] ^ state[2] ^ state[3];
}

/* The two proofs cover different lengths, so neither can stand in for the other. */
static uint64_t prove(const struct secret *secret, const struct transcript *transcript,
                      const struct peer *caller) {
    uint64_t words[] = {transcript->caller_nonce.words[0],   transcript->caller_nonce.words[1],
                        transcript->listener_nonce.words[0], transcript->listener_nonce.words[1],
                        peer_bits(transcript->listener),     caller ? peer_bits(*caller) : 0};
    return keyed_hash(secret, words, COUNT_OF(words) - (caller ? 0 : 1));
}

uint64_t listener_proof(const struct secret *secret, const struct transcript *transcript) {
    return prove(secret, transcript, NULL);
}

uint64_t caller_proof(const struct secret *secret, const struct transcript *transcript,
                      struct peer caller) {
    return prove(secret, transcript, &caller);
}
