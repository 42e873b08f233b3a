/* Arithmetic on all the arrays of a batch. For short rows, a call for each would spend most of its
 * time adding up lanes. So a tile of rows is transposed, and each lane works on a row of its own.
 */
#include "runtime/text/matrix.h"

#include "runtime/base/alloc.h"
#include "runtime/base/lanes.h"

#include <math.h>
#include <stdlib.h>

enum { TILE_ROWS = 32, TILE_COLUMNS = 64, CACHE_LINE = 64 };

struct tile {
    _Alignas(CACHE_LINE) double columns[TILE_COLUMNS][TILE_ROWS];
    const char *ahead; /* the first line that has not been prefetched */
};

/* The next tile's rows mostly follow this one's in memory. Asking for a few lines at each step lets
 * them arrive during the arithmetic, whereas asking for all at once would stall it. */
RDD__INLINE void prefetch(struct tile *tile, size_t lines) {
    for (size_t i = 0; i < lines; i++, tile->ahead += CACHE_LINE) __builtin_prefetch(tile->ahead);
}

RDD__INLINE const double *row_of(const rdd_matrix *matrix, size_t row) {
    return (const double *)(const void *)rdd_cell(&matrix->cells, row).data;
}

/* How many of the first rows go in tiles. The others get a call each. */
RDD__INLINE size_t tiled_rows(const rdd_matrix *matrix) {
    bool fits = matrix->columns >= 4 && matrix->columns <= TILE_COLUMNS;
    return fits ? matrix->rows - matrix->rows % TILE_ROWS : 0;
}

RDD__INLINE void load_tile(const rdd_matrix *matrix, size_t first, struct tile *tile) {
    tile->ahead = (const char *)(row_of(matrix, first + TILE_ROWS - 1) + matrix->columns);
    for (size_t row = 0; row < TILE_ROWS; row += 4) {
        const double *a = row_of(matrix, first + row), *b = row_of(matrix, first + row + 1);
        const double *c = row_of(matrix, first + row + 2), *d = row_of(matrix, first + row + 3);
        for (size_t i = 0; i < matrix->columns; i += 4) {
            size_t at = MIN(i, matrix->columns - 4); /* the last four may overlap those before */
            prefetch(tile, 1);
            transpose4((const char *[]){(const char *)(a + at), (const char *)(b + at),
                                        (const char *)(c + at), (const char *)(d + at)},
                       (char *)&tile->columns[at][row], sizeof *tile->columns);
        }
    }
}

RDD__INLINE void add_products(double *restrict sums, const double *restrict column, double factor) {
    for (size_t row = 0; row < TILE_ROWS; row++) sums[row] += column[row] * factor;
}

/* This adds in the order that rdd_vector_dot does. */
RDD__INLINE void dot_tile(struct tile *tile, size_t count, const double *vector,
                          double *restrict products) {
    _Alignas(CACHE_LINE) double sums[4][TILE_ROWS] = {{0}};
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        prefetch(tile, 11);
        for (size_t j = 0; j < 4; j++) add_products(sums[j], tile->columns[i + j], vector[i + j]);
    }
    for (size_t row = 0; row < TILE_ROWS; row++)
        products[row] = (sums[0][row] + sums[2][row]) + (sums[1][row] + sums[3][row]);
    for (; i < count; i++) add_products(products, tile->columns[i], vector[i]);
}

RDD__INLINE void dot(rdd_matrix matrix, const double *vector, double *products) {
    struct tile tile;
    size_t row = 0;
    for (; row < tiled_rows(&matrix); row += TILE_ROWS) {
        load_tile(&matrix, row, &tile);
        dot_tile(&tile, matrix.columns, vector, products + row);
    }
    for (; row < matrix.rows; row++)
        products[row] = rdd_vector_dot(row_of(&matrix, row), vector, matrix.columns);
}

/* The centre c nearest to x is the one with the highest score x.c - |c|^2 / 2, which takes a third
 * of the arithmetic that a distance does. Scores round in another way than distances, but rounding
 * moves neither by 2^-44 of |x|^2 + |c|^2. So a centre that wins by more than that is the one that
 * rdd_vector_nearest picks, and for any other row that function is called. */
struct centres {
    const double *items;
    size_t count;
    double *squares; /* |c|^2 of each */
    double all_squares;
};

#define UNDECIDED UINT32_MAX

/* Defines `name`, which sets each row's score to `start` plus its dot product with `centre`. The
 * scores stay in registers, which the compiler does not manage for a plain loop. */
#define DEFINE_SCORING(target, name, vector, multiply_add)                                        \
    target static inline void name(const struct tile *tile, size_t columns, const double *centre, \
                                   double start, double *scores) {                                \
        enum { VECTORS = TILE_ROWS * sizeof(double) / sizeof(vector) };                           \
        vector sums[VECTORS];                                                                     \
        for (size_t j = 0; j < VECTORS; j++) sums[j] = start - (vector){0};                       \
        for (size_t i = 0; i < columns; i++) {                                                    \
            const vector *column = (const vector *)tile->columns[i];                              \
            _Pragma("GCC unroll 16") for (size_t j = 0; j < VECTORS; j++) sums[j] =               \
                multiply_add(column[j], centre[i] - (vector){0}, sums[j]);                        \
        }                                                                                         \
        for (size_t j = 0; j < VECTORS; j++) ((vector *)scores)[j] = sums[j];                     \
    }

typedef double lanes2 __attribute__((vector_size(2 * sizeof(double)), may_alias));
#define UNFUSED(a, b, c) ((a) * (b) + (c))
DEFINE_SCORING(, score_plainly, lanes2, UNFUSED)
#ifdef __x86_64__
#include <immintrin.h>
DEFINE_SCORING(FOR_AVX2, score_avx2, __m256d, _mm256_fmadd_pd)
DEFINE_SCORING(FOR_AVX512, score_avx512, __m512d, _mm512_fmadd_pd)
#define SCORING(level) \
    ((level) == CPU_AVX512 ? score_avx512 : (level) == CPU_AVX2 ? score_avx2 : score_plainly)
#else
#define SCORING(level) ((void)(level), score_plainly)
#endif

RDD__INLINE void score_tile(enum cpu_level level, struct tile *tile, size_t columns,
                            const struct centres *centres, uint32_t *restrict indexes) {
    double first[TILE_ROWS], second[TILE_ROWS], squares[TILE_ROWS] = {0};
    uint64_t best[TILE_ROWS] = {0};
    size_t lines = divide_up(2 * columns, MAX(centres->count, 1));
    for (size_t row = 0; row < TILE_ROWS; row++) first[row] = second[row] = -INFINITY;
    for (size_t k = 0; k < centres->count; k++) {
        _Alignas(CACHE_LINE) double scores[TILE_ROWS];
        prefetch(tile, lines);
        SCORING(level)(tile, columns, centres->items + k * columns, centres->squares[k] / -2,
                       scores);
        for (size_t row = 0; row < TILE_ROWS; row++) {
            double loser = scores[row] < first[row] ? scores[row] : first[row];
            second[row] = loser > second[row] ? loser : second[row];
            best[row] = scores[row] > first[row] ? k : best[row];
            first[row] = scores[row] > first[row] ? scores[row] : first[row];
        }
    }
    for (size_t i = 0; i < columns; i++)
        for (size_t row = 0; row < TILE_ROWS; row++)
            squares[row] += tile->columns[i][row] * tile->columns[i][row];
    for (size_t row = 0; row < TILE_ROWS; row++) {
        /* It is infinite if a distance might be, and also covers what underflow loses. */
        double doubt = 4 * (squares[row] + centres->all_squares) * 0x1p-44 + 0x1p-1000;
        indexes[row] = first[row] - second[row] > doubt ? (uint32_t)best[row] : UNDECIDED;
    }
}

RDD__INLINE void nearest(enum cpu_level level, rdd_matrix matrix, const double *items, size_t count,
                         uint32_t *indexes) {
    size_t tiled = tiled_rows(&matrix), columns = matrix.columns;
    struct centres centres = {items, count, .squares = xcalloc(count, sizeof(double))};
    for (size_t k = 0; tiled && k < count; k++) {
        centres.squares[k] = rdd_vector_dot(items + k * columns, items + k * columns, columns);
        centres.all_squares += centres.squares[k];
    }
    struct tile tile;
    for (size_t row = 0; row < tiled; row += TILE_ROWS) {
        load_tile(&matrix, row, &tile);
        score_tile(level, &tile, columns, &centres, indexes + row);
    }
    for (size_t row = 0; row < matrix.rows; row++)
        if (row >= tiled || indexes[row] == UNDECIDED)
            indexes[row] =
                (uint32_t)rdd_vector_nearest(row_of(&matrix, row), items, count, columns);
    free(centres.squares);
}

/* The sums of up to 16 columns stay in registers, as four vectors. With fewer columns the vectors
 * overlap, and those that share a column give it the same sum. */
RDD__INLINE void add(double *to, const double *scales, rdd_matrix matrix) {
    if (matrix.columns > TILE_COLUMNS) {
        for (size_t row = 0; row < matrix.rows; row++)
            rdd_vector_add(to, scales[row], row_of(&matrix, row), matrix.columns);
        return;
    }
    size_t i = 0;
    for (; i + 4 <= matrix.columns; i = MIN(i + 16, matrix.columns)) {
        size_t last = matrix.columns - 4, at[4];
        lanes4 sums[4];
        for (size_t j = 0; j < 4; j++) {
            at[j] = MIN(i + 4 * j, last);
            sums[j] = *(const lanes4 *)(to + at[j]);
        }
        for (size_t row = 0; row < matrix.rows; row++)
            for (size_t j = 0; j < 4; j++)
                sums[j] += scales[row] * *(const lanes4 *)(row_of(&matrix, row) + at[j]);
        for (size_t j = 0; j < 4; j++) *(lanes4 *)(to + at[j]) = sums[j];
    }
    for (; i < matrix.columns; i++) {
        double sum = to[i];
        for (size_t row = 0; row < matrix.rows; row++) sum += scales[row] * row_of(&matrix, row)[i];
        to[i] = sum;
    }
}

RDD__INLINE void add_by(double *totals, const uint32_t *groups, rdd_matrix matrix) {
    for (size_t row = 0; row < matrix.rows; row++) {
        const double *from = row_of(&matrix, row);
        double *to = totals + groups[row] * matrix.columns;
        size_t i = 0;
#pragma GCC unroll 4
        for (; i + 4 <= matrix.columns; i += 4) *(lanes4 *)(to + i) += *(const lanes4 *)(from + i);
        for (size_t j = 0; j < matrix.columns % 4; j++) to[i + j] += from[i + j];
    }
}

/* Adding this rounds a double to a whole number, and leaves that in the low bits of the sum. */
#define ROUNDER 0x1.8p52

/* 2 to the power of a whole number, from -1022 to 1023. */
RDD__INLINE double power_of_two(double exponent) {
    union {
        double real;
        uint64_t bits;
    } power = {exponent + (ROUNDER + 1023)};
    power.bits <<= 52;
    return power.real;
}

/* With x = k ln 2 + r, e^x is 2^k e^r, and r is small enough for 14 terms of Taylor's series. The
 * first part of ln 2 has few enough bits for its product with k to be exact. */
RDD__INLINE double exponential(double x) {
    double k = x * M_LOG2E + ROUNDER - ROUNDER;
    double r = x - k * 0x1.62e42fee00000p-1 - k * 0x1.a39ef35793c76p-33, square = r * r;
    double even = 1.0 / 479001600, odd = 1.0 / 6227020800;
    even = even * square + 1.0 / 3628800, odd = odd * square + 1.0 / 39916800;
    even = even * square + 1.0 / 40320, odd = odd * square + 1.0 / 362880;
    even = even * square + 1.0 / 720, odd = odd * square + 1.0 / 5040;
    even = even * square + 1.0 / 24, odd = odd * square + 1.0 / 120;
    even = even * square + 1.0 / 2, odd = odd * square + 1.0 / 6;
    /* Two factors reach the subnormal numbers and infinity, which no one power does. */
    double half = k * 0.5 + ROUNDER - ROUNDER;
    return (1 + (r + square * (even + r * odd))) * power_of_two(half) * power_of_two(k - half);
}

RDD__INLINE void exponentials(double *values, size_t count) {
    const double limit = 800; /* beyond it, every result is 0 or infinite */
    for (size_t i = 0; i < count; i++)
        values[i] = isgreater(fabs(values[i]), limit) ? copysign(limit, values[i]) : values[i];
    for (size_t i = 0; i < count; i++) values[i] = exponential(values[i]);
}

#define COMPILE_FOR(target, level)                                                                 \
    target static void dot_##level(rdd_matrix matrix, const double *vector, double *products) {    \
        dot(matrix, vector, products);                                                             \
    }                                                                                              \
    target static void nearest_##level(rdd_matrix matrix, const double *centres, size_t count,     \
                                       uint32_t *indexes) {                                        \
        nearest(level, matrix, centres, count, indexes);                                           \
    }                                                                                              \
    target static void add_##level(double *to, const double *scales, rdd_matrix matrix) {          \
        add(to, scales, matrix);                                                                   \
    }                                                                                              \
    target static void add_by_##level(double *totals, const uint32_t *groups, rdd_matrix matrix) { \
        add_by(totals, groups, matrix);                                                            \
    }                                                                                              \
    target static void exp_##level(double *values, size_t count) { exponentials(values, count); }
#define KERNELS_FOR(level) \
    [level] = {dot_##level, nearest_##level, add_##level, add_by_##level, exp_##level}

COMPILE_FOR(, CPU_BASELINE)
COMPILE_FOR(FOR_AVX2, CPU_AVX2)
COMPILE_FOR(FOR_AVX512, CPU_AVX512)

const struct matrix_kernels MATRIX_KERNELS[] = {KERNELS_FOR(CPU_BASELINE), KERNELS_FOR(CPU_AVX2),
                                                KERNELS_FOR(CPU_AVX512)};

void rdd_matrix_dot(rdd_matrix matrix, const double *vector, double *products) {
    MATRIX_KERNELS[cpu_level()].dot(matrix, vector, products);
}

void rdd_matrix_nearest(rdd_matrix matrix, const double *centres, size_t centre_count,
                        uint32_t *indexes) {
    MATRIX_KERNELS[cpu_level()].nearest(matrix, centres, centre_count, indexes);
}

void rdd_matrix_add(double *to, const double *scales, rdd_matrix matrix) {
    MATRIX_KERNELS[cpu_level()].add(to, scales, matrix);
}

void rdd_matrix_add_by(double *totals, const uint32_t *groups, rdd_matrix matrix) {
    MATRIX_KERNELS[cpu_level()].add_by(totals, groups, matrix);
}

void rdd_vector_exp(double *values, size_t count) {
    MATRIX_KERNELS[cpu_level()].exp(values, count);
}
