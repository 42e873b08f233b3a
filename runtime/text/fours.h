/* The fast path of rdd_parse_f64s on processors with AVX2. Any thread. */
#ifndef RUNTIME_TEXT_FOURS_H
#define RUNTIME_TEXT_FOURS_H

#include <rdd/records.h>

/* Takes numbers off the front of `line`, four at a time, while each is a plain decimal of at most 8
 * bytes. Returns how many, which may be none. */
size_t parse_fours(rdd_bytes *line, double *values, size_t capacity);

#endif
