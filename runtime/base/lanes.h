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
    typedef double pair __attribute__((vector_size(2 * sizeof(double)), aligned(1), may_alias));
    /* Loading halves side by side spares half of the shuffles, which are the scarcer. */
    for (size_t half = 0; half < 2; half++, to += 2 * stride) {
        pair a = ((const pair *)from[0])[half], b = ((const pair *)from[1])[half];
        pair c = ((const pair *)from[2])[half], d = ((const pair *)from[3])[half];
#if defined(__clang__) || __GNUC__ >= 12
        lanes4 ac = __builtin_shufflevector(a, c, 0, 1, 2, 3);
        lanes4 bd = __builtin_shufflevector(b, d, 0, 1, 2, 3);
        *(row *)to = __builtin_shufflevector(ac, bd, 0, 4, 2, 6);
        *(row *)(to + stride) = __builtin_shufflevector(ac, bd, 1, 5, 3, 7);
#else
        *(row *)to = (lanes4){a[0], b[0], c[0], d[0]};
        *(row *)(to + stride) = (lanes4){a[1], b[1], c[1], d[1]};
#endif
    }
}

#endif
