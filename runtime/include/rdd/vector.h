/* Arithmetic on arrays of doubles. Part of <rdd.h>; include that instead.
 *
 * These use the widest instructions the processor has, yet add in one fixed order and never fuse a
 * multiplication, so every machine gets the same bits. */
#ifndef RDD_VECTOR_H
#define RDD_VECTOR_H

#include "records.h"

RDD__BEGIN

RDD_API double rdd_vector_sum(const double *values, size_t count);
RDD_API double rdd_vector_dot(const double *a, const double *b, size_t count);
RDD_API double rdd_vector_squared_distance(const double *a, const double *b, size_t count);
/* to[i] += scale * from[i]. The arrays must not overlap. */
RDD_API void rdd_vector_add(double *to, double scale, const double *from, size_t count);
/* The index of the first of the closest `centres`, which lie end to end, `count` numbers each. */
RDD_API size_t rdd_vector_nearest(const double *point, const double *centres, size_t centre_count,
                                  size_t count);

RDD__END

#endif
