/* A vector of doubles, which the compiler maps to whatever registers a function's target has. It
 * may point into any array of 8-byte values. Any thread. */
#ifndef RUNTIME_BASE_LANES_H
#define RUNTIME_BASE_LANES_H

#include <stddef.h>

typedef double lanes4 __attribute__((vector_size(4 * sizeof(double)), aligned(8), may_alias));

/* Value j of from[i] becomes value i of the row at `to` + j * `stride` bytes, for i and j below 4.
 * Nothing need be aligned. */
static inline __attribute__((always_inline)) void transpose4(const char *const from[4], char *to,
                                                             size_t stride) {
    typedef lanes4 __attribute__((aligned(1))) row;
    lanes4 a = *(const row *)from[0], b = *(const row *)from[1];
    lanes4 c = *(const row *)from[2], d = *(const row *)from[3];
#ifdef __clang__
#define SHUFFLE(x, y, ...) __builtin_shufflevector(x, y, __VA_ARGS__)
#else
    typedef long long indexes __attribute__((vector_size(sizeof(lanes4))));
#define SHUFFLE(x, y, ...) __builtin_shuffle(x, y, (indexes){__VA_ARGS__})
#endif
    lanes4 ac_low = SHUFFLE(a, c, 0, 1, 4, 5), ac_high = SHUFFLE(a, c, 2, 3, 6, 7);
    lanes4 bd_low = SHUFFLE(b, d, 0, 1, 4, 5), bd_high = SHUFFLE(b, d, 2, 3, 6, 7);
    *(row *)to = SHUFFLE(ac_low, bd_low, 0, 4, 2, 6);
    *(row *)(to + stride) = SHUFFLE(ac_low, bd_low, 1, 5, 3, 7);
    *(row *)(to + 2 * stride) = SHUFFLE(ac_high, bd_high, 0, 4, 2, 6);
    *(row *)(to + 3 * stride) = SHUFFLE(ac_high, bd_high, 1, 5, 3, 7);
#undef SHUFFLE
}

#endif
