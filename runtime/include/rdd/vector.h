/* Arithmetic on arrays of doubles. Part of <rdd.h>; include that instead.
 *
 * These use the widest instructions the processor has, yet add in one fixed order and never fuse a
 * multiplication, so every machine gets the same bits. */
#ifndef RDD_VECTOR_H
#define RDD_VECTOR_H

#include "functions.h"

RDD__BEGIN

RDD_API double rdd_vector_sum(const double *values, size_t count);
RDD_API double rdd_vector_dot(const double *a, const double *b, size_t count);
RDD_API double rdd_vector_squared_distance(const double *a, const double *b, size_t count);
/* to[i] += scale * from[i]. The arrays must not overlap. */
RDD_API void rdd_vector_add(double *to, double scale, const double *from, size_t count);
/* The index of the first of the closest `centres`, which lie end to end, `count` numbers each. */
RDD_API size_t rdd_vector_nearest(const double *point, const double *centres, size_t centre_count,
                                  size_t count);
/* Replaces each value x with e^x, to within one step of the nearest double. */
RDD_API void rdd_vector_exp(double *values, size_t count);

/* A batch's arrays of doubles, as rows of one length. It borrows from the batch. */
typedef struct rdd_matrix {
    rdd_column cells;
    size_t rows;
    size_t columns;
} rdd_matrix;

/* The f64_arrays in a column, each from its item number `first` on. If they differ in length or are
 * too short, it fails the task and gives an empty matrix. */
RDD__INLINE rdd_matrix rdd_matrix_of(rdd_task *task, const rdd_batch *batch, uint32_t column,
                                     size_t first) {
    rdd_matrix matrix = {batch->columns[column], 0, 0};
    size_t size = batch->count ? rdd_cell(&matrix.cells, 0).size : first * sizeof(double);
    size_t differences = 0;
    for (uint32_t row = 1; matrix.cells.starts && row < batch->count; row++)
        differences |= rdd_cell(&matrix.cells, row).size ^ size;
    if (differences || size / sizeof(double) < first) {
        rdd_fail(task, "rdd_matrix_of needs arrays of one length, of at least %zu numbers", first);
        return matrix;
    }
    matrix.cells.data += first * sizeof(double);
    matrix.rows = batch->count;
    matrix.columns = size / sizeof(double) - first;
    return matrix;
}

/* These give the bits that the rdd_vector call of the same name gives for each row in turn, and are
 * several times as fast for short rows. `products`, `indexes` and `scales` have an item per row. */
RDD_API void rdd_matrix_dot(rdd_matrix matrix, const double *vector, double *products);
RDD_API void rdd_matrix_nearest(rdd_matrix matrix, const double *centres, size_t centre_count,
                                uint32_t *indexes);
RDD_API void rdd_matrix_add(double *to, const double *scales, rdd_matrix matrix);
/* Adds each row to total number groups[row]. The totals lie end to end, each as long as a row. */
RDD_API void rdd_matrix_add_by(double *totals, const uint32_t *groups, rdd_matrix matrix);

RDD__END

#endif
