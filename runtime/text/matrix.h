/* The kernels behind the rdd_matrix calls and rdd_vector_exp. Any thread. */
#ifndef RUNTIME_TEXT_MATRIX_H
#define RUNTIME_TEXT_MATRIX_H

#include "runtime/base/cpu.h"

#include <rdd/vector.h>

struct matrix_kernels {
    __typeof__(rdd_matrix_dot) *dot;
    __typeof__(rdd_matrix_nearest) *nearest;
    __typeof__(rdd_matrix_add) *add;
    __typeof__(rdd_matrix_add_by) *add_by;
    __typeof__(rdd_vector_exp) *exp;
};

/* By cpu_level. All give the same bits. */
extern const struct matrix_kernels MATRIX_KERNELS[CPU_AVX512 + 1];

#endif
