/* Each kernel is written once, on four lanes, and compiled twice on x86-64. The lanes fix the order
 * of additions, and the build forbids fusing them with multiplications. */
#include "runtime/base/lanes.h"

#include <rdd/vector.h>

#define INFINITE_BITS 0x7ff0000000000000U

enum { LANES = 4 };
/* The arrays of later records follow in memory, and a loop of short calls keeps too few loads in
 * flight to hide the wait for them. */
enum { AHEAD = 256, PER_CACHE_LINE = 8 };

#define LOAD(at) (*(const lanes4 *)(at))
#define TOTAL(sums) (((sums)[0] + (sums)[2]) + ((sums)[1] + (sums)[3]))

#ifdef __x86_64__
#define WIDE __attribute__((target("avx2")))
#define HAS_WIDE __builtin_cpu_supports("avx2")
#else
#define WIDE
#define HAS_WIDE false
#endif

RDD__INLINE double sum(const double *values, size_t count) {
    lanes4 a = {0}, b = {0}, c = {0}, d = {0};
    for (; count >= 16; values += 16, count -= 16) {
        __builtin_prefetch(values + AHEAD);
        __builtin_prefetch(values + AHEAD + PER_CACHE_LINE);
        a += LOAD(values);
        b += LOAD(values + 4);
        c += LOAD(values + 8);
        d += LOAD(values + 12);
    }
    for (; count >= LANES; values += LANES, count -= LANES) a += LOAD(values);
    a = (a + b) + (c + d);
    double total = TOTAL(a);
    for (size_t i = 0; i < count; i++) total += values[i];
    return total;
}

RDD__INLINE double dot(const double *a, const double *b, size_t count) {
    lanes4 sums = {0};
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) sums += LOAD(a + i) * LOAD(b + i);
    double total = TOTAL(sums);
    for (; i < count; i++) total += a[i] * b[i];
    return total;
}

RDD__INLINE void add(double *to, double scale, const double *from, size_t count) {
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) *(lanes4 *)(to + i) += scale * LOAD(from + i);
    for (; i < count; i++) to[i] += scale * from[i];
}

/* From `point` to each of `group` centres, a constant up to 4, which share the point's loads. */
RDD__INLINE void distances(const double *point, const double *centres, size_t group, size_t count,
                           double *totals) {
    lanes4 sums[4] = {{0}};
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
#pragma GCC unroll 4
        for (size_t k = 0; k < group; k++) {
            lanes4 gap = LOAD(point + i) - LOAD(centres + k * count + i);
            sums[k] += gap * gap;
        }
    }
#pragma GCC unroll 4
    for (size_t k = 0; k < group; k++) totals[k] = TOTAL(sums[k]);
    for (; i < count; i++) {
#pragma GCC unroll 4
        for (size_t k = 0; k < group; k++) {
            double gap = point[i] - centres[k * count + i];
            totals[k] += gap * gap;
        }
    }
}

RDD__INLINE double distance(const double *a, const double *b, size_t count) {
    double total;
    distances(a, b, 1, count, &total);
    return total;
}

struct closest {
    size_t index;
    uint64_t bits; /* distances are not negative, so their bits sort as they do, with NaN last */
};

RDD__INLINE void consider(struct closest *best, size_t index, double squared) {
    uint64_t bits;
    memcpy(&bits, &squared, sizeof bits);
    best->index = bits < best->bits ? index : best->index;
    best->bits = bits < best->bits ? bits : best->bits;
}

RDD__INLINE size_t nearest(const double *point, const double *centres, size_t centre_count,
                           size_t count) {
    struct closest best = {0, INFINITE_BITS};
    size_t k = 0;
    for (; k + 4 <= centre_count; k += 4) {
        double totals[4];
        distances(point, centres + k * count, 4, count, totals);
#pragma GCC unroll 4
        for (size_t j = 0; j < 4; j++) consider(&best, k + j, totals[j]);
    }
    for (; k < centre_count; k++) consider(&best, k, distance(point, centres + k * count, count));
    return best.index;
}

/* Defines `name` as `kernel`, in the widest form that this processor runs. */
#define KERNEL(type, name, kernel, parameters, arguments)                                        \
    WIDE static type kernel##_wide parameters { return kernel arguments; }                       \
    __attribute__((noinline)) static type kernel##_plain parameters { return kernel arguments; } \
    type name parameters { return HAS_WIDE ? kernel##_wide arguments : kernel##_plain arguments; }

KERNEL(double, rdd_vector_sum, sum, (const double *values, size_t count), (values, count))
KERNEL(double, rdd_vector_dot, dot, (const double *a, const double *b, size_t count), (a, b, count))
KERNEL(double, rdd_vector_squared_distance, distance,
       (const double *a, const double *b, size_t count), (a, b, count))
KERNEL(size_t, rdd_vector_nearest, nearest,
       (const double *point, const double *centres, size_t centre_count, size_t count),
       (point, centres, centre_count, count))

WIDE static void add_wide(double *to, double scale, const double *from, size_t count) {
    add(to, scale, from, count);
}

void rdd_vector_add(double *to, double scale, const double *from, size_t count) {
    if (HAS_WIDE)
        add_wide(to, scale, from, count);
    else
        add(to, scale, from, count);
}
