/* Bit mixing, and the seeded generator built on it (SplitMix64). */
#ifndef RUNTIME_BASE_RANDOM_H
#define RUNTIME_BASE_RANDOM_H

#include <stdint.h>

static inline uint64_t mix64(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

static inline uint64_t random_next(uint64_t *state) { return mix64(*state += 0x9e3779b97f4a7c15U); }

/* A state for one of a seed's independent streams. */
static inline uint64_t random_stream(uint64_t seed, uint64_t stream) {
    return mix64(random_next(&seed) ^ stream);
}

static inline uint64_t random_below(uint64_t *state, uint64_t bound) {
    return random_next(state) % bound;
}

static inline double random_uniform(uint64_t *state) {
    return (double)(random_next(state) >> 11) * 0x1p-53;
}

#endif
