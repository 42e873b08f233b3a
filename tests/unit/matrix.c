/* With each set of vector instructions, a matrix call gives the bits of a call for each row. */
#include "runtime/text/matrix.h"

#include "runtime/base/alloc.h"
#include "runtime/base/random.h"

#include <criterion/criterion.h>
#include <math.h>

enum { ROWS = 100, COLUMNS = 70, CENTRES = 12 };

struct sample {
    double items[ROWS * COLUMNS], centres[CENTRES * COLUMNS], scales[ROWS];
    uint32_t starts[ROWS], ends[ROWS];
    rdd_matrix matrix;
    size_t centre_count;
};

static double uniform(uint64_t *state) { return (double)(random_next(state) >> 11) * 0x1p-52 - 1; }

/* The kinds bring ties, near ties far from the origin, underflow, overflow and NaN. */
static double number(uint64_t *state, uint64_t kind) {
    switch (kind) {
    case 0: return (double)random_below(state, 2);
    case 1: return 1e7 + uniform(state);
    case 2: return uniform(state) * 1e-161;
    case 3: return uniform(state) * 5e153;
    case 4: return random_below(state, 500) ? uniform(state) : NAN;
    default: return uniform(state);
    }
}

static void make_sample(struct sample *sample, uint64_t seed) {
    uint64_t state = seed, kind = seed % 7;
    size_t rows = random_below(&state, ROWS + 1), columns = seed / 7 % (COLUMNS + 1);
    for (size_t i = 0; i < rows * columns; i++) sample->items[i] = number(&state, kind);
    for (size_t i = 0; i < CENTRES * columns; i++) sample->centres[i] = number(&state, kind);
    uint32_t width = (uint32_t)(columns * sizeof(double));
    for (size_t row = 0; row < rows; row++) {
        sample->scales[row] = uniform(&state);
        sample->starts[row] = (uint32_t)random_below(&state, rows) * width;
        sample->ends[row] = sample->starts[row] + width;
    }
    rdd_column dense = {(const char *)sample->items, .width = width};
    rdd_column scattered = {(const char *)sample->items, sample->starts, .ends = sample->ends};
    sample->matrix = (rdd_matrix){random_below(&state, 2) ? dense : scattered, rows, columns};
    sample->centre_count = 1 + random_below(&state, CENTRES);
}

struct results {
    double products[ROWS], sum[COLUMNS], totals[CENTRES * COLUMNS];
    uint32_t indexes[ROWS];
};

static bool same_numbers(const double *a, const double *b, size_t count) {
    bool same = true;
    for (size_t i = 0; i < count; i++)
        same &= (a[i] == b[i] && !signbit(a[i]) == !signbit(b[i])) || (isnan(a[i]) && isnan(b[i]));
    return same;
}

Test(matrix, a_matrix_call_equals_a_call_for_each_row) {
    static struct sample sample;
    for (int seed = 0; seed < 1000; seed++) {
        make_sample(&sample, (uint64_t)seed);
        size_t count = sample.matrix.columns, k = sample.centre_count;
        struct results wanted = {0};
        for (size_t row = 0; row < sample.matrix.rows; row++) {
            const double *point = (const void *)rdd_cell(&sample.matrix.cells, row).data;
            wanted.products[row] = rdd_vector_dot(point, sample.centres, count);
            wanted.indexes[row] = (uint32_t)rdd_vector_nearest(point, sample.centres, k, count);
            rdd_vector_add(wanted.sum, sample.scales[row], point, count);
            rdd_vector_add(wanted.totals + wanted.indexes[row] * count, 1, point, count);
        }
        for (enum cpu_level level = CPU_BASELINE; level <= cpu_level(); level++) {
            const struct matrix_kernels *kernels = &MATRIX_KERNELS[level];
            struct results got = {0};
            kernels->dot(sample.matrix, sample.centres, got.products);
            kernels->nearest(sample.matrix, sample.centres, k, got.indexes);
            kernels->add(got.sum, sample.scales, sample.matrix);
            kernels->add_by(got.totals, wanted.indexes, sample.matrix);
            if (!same_numbers(got.products, wanted.products, ROWS) ||
                memcmp(got.indexes, wanted.indexes, sizeof got.indexes) != 0 ||
                !same_numbers(got.sum, wanted.sum, COLUMNS) ||
                !same_numbers(got.totals, wanted.totals, COUNT_OF(got.totals)))
                cr_assert_fail("seed %d, level %d", seed, level);
        }
    }
}

Test(matrix, exp_is_within_a_step_and_the_same_on_every_processor) {
    enum { COUNT = 100003 };
    static double inputs[COUNT] = {0,       -0.0,    INFINITY, -INFINITY, NAN,    709.78, 709.79,
                                   -745.13, -745.14, -708.5,   1e300,     -1e300, 5e-324};
    static double got[CPU_AVX512 + 1][COUNT];
    uint64_t state = 1;
    for (size_t i = 13; i < COUNT; i++) inputs[i] = uniform(&state) * (i % 2 ? 760 : 2);
    for (enum cpu_level level = CPU_BASELINE; level <= cpu_level(); level++) {
        MATRIX_KERNELS[level].exp(memcpy(got[level], inputs, sizeof inputs), COUNT);
        cr_assert(same_numbers(got[level], got[0], COUNT), "level %d", level);
    }
    for (size_t i = 0; i < COUNT; i++) {
        double wanted = (double)expl(inputs[i]), near = nextafter(wanted, got[0][i]);
        if (!same_numbers(&near, &got[0][i], 1) || !isnan(wanted) != !isnan(got[0][i]))
            cr_assert_fail("e^%a is %a, not %a", inputs[i], wanted, got[0][i]);
    }
    cr_assert(got[0][0] == 1 && isinf(got[0][2]) && got[0][3] == 0);
}
